/* See lateness.h. */
#include "heartbeats/lateness.h"

static size_t heart_count, beat_count;
static int64_t began;
static size_t *served;    /* by key: its beats so far */
static int64_t *lateness; /* by key, then beat */

static int64_t due(size_t key, size_t beat)
{
    return began + (int64_t)(draw(key) * BEAT_PERIOD) + (int64_t)beat * BEAT_PERIOD;
}

void lateness_start(size_t hearts, size_t beats, int64_t first_period)
{
    heart_count = hearts;
    beat_count = beats;
    began = first_period;
    served = allocate(hearts, sizeof *served);
    lateness = allocate(hearts * beats, sizeof *lateness);
    for (size_t key = 0; key < hearts; key++)
        heart_add(key, due(key, 0) - now(), BEAT_PERIOD);
}

bool lateness_note(size_t key)
{
    int64_t time = now();
    for (size_t *beat = &served[key]; *beat < beat_count && due(key, *beat) <= time; ++*beat) {
        lateness[key * beat_count + *beat] = time - due(key, *beat);
        tally_add();
    }
    return served[key] < beat_count;
}

void lateness_report(const char *prefix)
{
    AWAIT(tally() == heart_count * beat_count, sleep_for(20 * MILLISECOND));
    report_delays(prefix, lateness, heart_count * beat_count);
}
