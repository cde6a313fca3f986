/* See troubles.h. go/isolation.go has the same table. */
#include "isolation/troubles.h"

#include <pthread.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

#define FEED_PERIOD (2 * MILLISECOND)
#define WHOLE_RUN (3600 * SECOND)

enum action { COMPUTE, SLEEP, SLEEP_UNDER_MUTEX, FAIL };

static const struct trouble {
    const char *name;
    enum action action;
    int64_t length;  /* of the action, or of the wait after a failure */
    size_t keys;     /* 0: unordered */
    size_t backlog;  /* the feeder keeps this many jobs unfinished, */
    size_t per_feed; /* or adds this many whatever the backlog */
} troubles[] = {
    {"none", COMPUTE, 0, 1, 0, 0},
    {"blocked", SLEEP, 200 * MILLISECOND, 8, 16, 0},
    {"flood-1us-1key", COMPUTE, MICROSECOND, 1, 200000, 0},
    {"flood-1us-1000keys", COMPUTE, MICROSECOND, 1000, 200000, 0},
    {"flood-20us-30keys", COMPUTE, 20 * MICROSECOND, 30, 30000, 0},
    {"flood-500us-1key", COMPUTE, 500 * MICROSECOND, 1, 4000, 0},
    {"flood-500us-1000keys", COMPUTE, 500 * MICROSECOND, 1000, 4000, 0},
    {"long-unordered", COMPUTE, 50 * MILLISECOND, 0, 64, 0},
    {"sleep-flood", SLEEP, 2 * MILLISECOND, 500, 50000, 0},
    {"sleep-stream", SLEEP, 2 * MILLISECOND, 500, 0, 20},
    {"retry-storm", FAIL, 10 * MILLISECOND, 10000, 10000, 0},
    {"mutex", SLEEP_UNDER_MUTEX, 200 * MICROSECOND, 500, 5000, 0},
    {"endless", COMPUTE, WHOLE_RUN, 5, 5, 0},
    {"outage", SLEEP, WHOLE_RUN, 1000, 1000, 0},
};

static struct feeder {
    alignas(CACHE_LINE) struct job_kind *kind; /* NULL unless the trouble was chosen */
    uint32_t *next_number;                     /* by key; each key's jobs */
    pthread_t thread;
    alignas(CACHE_LINE) uint64_t submitted;     /* the feeder */
    alignas(CACHE_LINE) _Atomic uint64_t ended; /* any job */
    _Atomic uint64_t attempts_in_time;          /* any job */
} feeders[COUNT_OF(troubles)];

static int64_t began, ends;

static void sleep_within_run(int64_t length)
{
    int64_t time = now();
    if (time < ends)
        sleep_until(time + length < ends ? time + length : ends);
}

static void act(const struct trouble *trouble)
{
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    switch (trouble->action) {
    case COMPUTE:
        for (int64_t left = trouble->length; left > 0 && now() < ends; left -= MILLISECOND)
            compute_for(left < MILLISECOND ? left : MILLISECOND);
        break;
    case SLEEP:
        sleep_within_run(trouble->length);
        break;
    case SLEEP_UNDER_MUTEX:
        pthread_mutex_lock(&mutex);
        sleep_within_run(trouble->length);
        pthread_mutex_unlock(&mutex);
        break;
    case FAIL:
        break;
    }
}

/* The argument is the trouble's index, and below it the job's number. Keys take jobs in turn. */
static int64_t run_trouble(uint64_t arg, uint32_t attempt)
{
    (void)attempt;
    const struct trouble *trouble = &troubles[arg >> 32];
    struct feeder *feeder = &feeders[arg >> 32];
    act(trouble);
    if (now() < ends) {
        feeder->attempts_in_time++;
        if (trouble->action == FAIL)
            return trouble->length;
    }
    uint32_t number = (uint32_t)arg;
    CHECK(!trouble->keys ||
          feeder->next_number[number % trouble->keys]++ == number / trouble->keys);
    feeder->ended++;
    return 0;
}

static void *feed(void *arg)
{
    struct feeder *feeder = arg;
    uint64_t index = (uint64_t)(feeder - feeders);
    const struct trouble *trouble = &troubles[index];
    uint64_t feeds = 0;
    for (int64_t time = began; time < ends; time += FEED_PERIOD) {
        sleep_until(time);
        uint64_t goal =
            trouble->backlog ? feeder->ended + trouble->backlog : ++feeds * trouble->per_feed;
        if (now() >= ends)
            break;
        for (uint64_t number = feeder->submitted; number < goal; feeder->submitted = ++number)
            job_submit(feeder->kind, trouble->keys ? number % trouble->keys : 0,
                       index << 32 | number);
    }
    return NULL;
}

static void refuse_unknown_names(void)
{
    size_t known = 0;
    for (size_t i = 0; i < COUNT_OF(troubles); i++)
        known += option_has("troubles", troubles[i].name);
    if (known == option_words("troubles"))
        return;
    fprintf(stderr, "troubles must be one or more of these, joined by +:\n");
    for (size_t i = 0; i < COUNT_OF(troubles); i++)
        fprintf(stderr, "  %s\n", troubles[i].name);
    _exit(2);
}

unsigned troubles_start(int64_t begin, int64_t end)
{
    refuse_unknown_names();
    began = begin;
    ends = end;
    for (size_t i = 0; i < COUNT_OF(troubles); i++) {
        if (!option_has("troubles", troubles[i].name))
            continue;
        feeders[i].kind = job_kind_create(run_trouble, troubles[i].keys);
        feeders[i].next_number = allocate(troubles[i].keys + 1, sizeof(uint32_t));
        CHECK(pthread_create(&feeders[i].thread, NULL, feed, &feeders[i]) == 0);
    }
    return (unsigned)option_words("troubles");
}

void troubles_finish(void)
{
    uint64_t attempts = 0;
    for (struct feeder *feeder = feeders; feeder < feeders + COUNT_OF(feeders); feeder++) {
        if (!feeder->kind)
            continue;
        pthread_join(feeder->thread, NULL);
        AWAIT(feeder->ended == feeder->submitted, sleep_for(MILLISECOND));
        attempts += feeder->attempts_in_time;
    }
    report("trouble_per_s", (double)attempts * SECOND / (double)(ends - began));
}
