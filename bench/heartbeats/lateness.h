/* Heartbeats on a fixed schedule, and how late each beat is. Every beat that was due counts: a run
 * that stands for several beats gives each its own lateness, so skipping hides nothing. */
#ifndef BENCH_HEARTBEATS_LATENESS_H
#define BENCH_HEARTBEATS_LATENESS_H

#include "heartbeats/adapter.h"

#define BEAT_PERIOD (100 * MILLISECOND)

/* Arms the keys below `hearts`, spread over the period that begins at `first_period`. */
void lateness_start(size_t hearts, size_t beats, int64_t first_period);
/* For heart_beat(). False after the key's last beat. */
bool lateness_note(size_t key);
/* Waits for every beat first. It uses tally(), which nothing else may add to. */
void lateness_report(const char *prefix);

#endif
