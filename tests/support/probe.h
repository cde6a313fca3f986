/* Probes: pieces of work, each named by a letter, that follow a script and record what happens.
 *
 * All write to one trace: "a2" is the start of attempt 2 of probe a, "a:done" of its release. A
 * probe may be handed over many times, but its records are plain memory: use one key at a time. */
#ifndef TESTS_SUPPORT_PROBE_H
#define TESTS_SUPPORT_PROBE_H

#include <sys/types.h>

#include <lanewheel/job.h>

#include "wait.h"

enum { PROBE_RUNS = 8, TRACE_BYTES = 512 };

struct probe;

struct script {
    const lnw_task *task;         /* made with PROBE_TASK; by default one with no policy */
    lnw_next results[PROBE_RUNS]; /* of each run; the last repeats. LNW_PENDING takes a ticket */
    bool blocks;                  /* each run waits at the probe's gate */
    bool release_blocks;          /* the release does */
    /* After the gate, and in place of `results`. It may be on a worker, so it must not assert. */
    lnw_next (*act)(const lnw_call *call, struct probe *self);
    void (*on_release)(struct probe *self);
};

struct sighting {
    lnw_call call;
    lnw_ns at;
    pid_t thread;
};

struct probe {
    struct script script;
    struct gate gate;
    lnw_timer timer;

    /* Read these once the trace or a count shows that the callback has happened. */
    struct sighting seen[PROBE_RUNS]; /* the last holds the latest run */
    lnw_end end;
    pid_t release_thread;
    atomic_uint accepted, runs, releases;
    _Atomic lnw_ns answer; /* for `act` and `on_release` */
};

#define PROBE_TASK(...)                                                                            \
    {                                                                                              \
        .run = probe_run, .release = probe_release, __VA_ARGS__                                    \
    }
lnw_next probe_run(const lnw_call *call, void *arg);
void probe_release(const lnw_end *end, void *arg);

struct probe *probe(int name);
const lnw_task *probe_task(int name);
/* The ticket of its latest run that was scripted as LNW_PENDING. */
lnw_ticket probe_ticket(int name);

/* Gives each probe in `names` the script. */
#define SCRIPT(names, ...) probes_script(names, &(struct script){__VA_ARGS__})
void probes_script(const char *names, const struct script *script);
void probes_clear(void);

/* Each event ends with a space. Events that do not fit are left off. */
struct trace {
    char text[TRACE_BYTES];
};

void trace_note(const char *event);
struct trace trace_read(void);
/* Forgets the first `length` bytes. */
void trace_consume(size_t length);

#endif
