/* Measuring trials, and judging them. */
#include "exec/climber.h"

#include "os/machine.h"

enum { FEWEST_ENDS = 12 };

#define SHORTEST_SLEEP LNW_US(200)
#define CONVOY_PATIENCE LNW_MS(50)
#define SHORTEST_TRIAL LNW_MS(2)
#define SHORTEST_HOLD LNW_MS(16)
#define LONGEST_HOLD LNW_MS(500)
#define SEARCH_FORGOTTEN_AFTER LNW_MS(200)
/* Twice the threads must get this much more done to be kept, and this much to be doubled again. */
#define LEAST_GAIN 1.15
#define GOOD_GAIN 1.35
#define LOAD_GAIN 0.15
#define WELL_LOADED 0.75

static void hold(struct climber *climber, double threads, lnw_ns now)
{
    climber->phase = CLIMB_HOLD;
    climber->ceiling = (int)(threads + 0.5);
    climber->hold_for = MIN_OF(MAX_OF(2 * climber->hold_for, SHORTEST_HOLD), LONGEST_HOLD);
    climber->hold_until = now + MAX_OF(climber->hold_for, 4 * climber->latency);
}

static void try_threads(struct climber *climber, struct trial baseline, bool fewer)
{
    climber->phase = fewer ? CLIMB_DOWN : CLIMB_UP;
    climber->baseline = baseline;
    climber->is_second_try = false;
    climber->ceiling = (int)(fewer ? baseline.threads / 2 : baseline.threads * 2);
}

/* More got done if more sleepers ended, or if jobs that compute got past them to the CPUs. */
static bool gains(struct trial more, struct trial fewer, double factor)
{
    return more.rate >= factor * fewer.rate || more.load >= fewer.load + LOAD_GAIN;
}

/* Fewer threads can do as much only if callbacks queue for something, and so take longer. */
static bool may_shed(const struct climber *climber, double threads, int fewest)
{
    return threads > 1.25 * fewest && climber->latency > 2 * climber->least_latency;
}

static void judge_more(struct climber *climber, struct trial trial, lnw_ns now)
{
    struct trial baseline = climber->baseline;
    double growth = MIN_OF(trial.threads / MAX_OF(baseline.threads, 1) - 1, 1);
    bool has_grown = growth >= 0.25;
    if (has_grown && gains(trial, baseline, 1 + (GOOD_GAIN - 1) * growth)) {
        climber->has_found_convoy = false;
        climber->hold_for /= 2;
        int least_ceiling = climber->ceiling * 3 / 2;
        try_threads(climber, trial, false);
        climber->ceiling = MAX_OF(climber->ceiling, least_ceiling);
    } else if (!climber->is_second_try) {
        climber->is_second_try = true;
    } else if (!has_grown || trial.load >= WELL_LOADED) {
        /* The cap, the work or the CPUs are the limit. */
        hold(climber, climber->ceiling, now);
        climber->hold_until = now;
        climber->tries_down_next = true;
    } else {
        climber->has_found_convoy = true;
        hold(climber, gains(trial, baseline, LEAST_GAIN) ? trial.threads : baseline.threads, now);
    }
}

static void judge_fewer(struct climber *climber, struct trial trial, int fewest, lnw_ns now)
{
    bool have_left = trial.threads <= 0.75 * climber->baseline.threads;
    if (!have_left && !climber->is_second_try) {
        climber->is_second_try = true;
    } else if (!have_left || gains(climber->baseline, trial, LEAST_GAIN)) {
        hold(climber, climber->baseline.threads, now);
    } else if (may_shed(climber, trial.threads, fewest)) {
        trial.threads = climber->ceiling;
        try_threads(climber, trial, true);
    } else {
        hold(climber, climber->ceiling, now);
    }
}

/* Judges a trial, and chooses the next ceiling. */
static void climb(struct climber *climber, struct trial trial, int fewest, lnw_ns now)
{
    if (climber->phase == CLIMB_UP) {
        judge_more(climber, trial, now);
    } else if (climber->phase == CLIMB_DOWN) {
        judge_fewer(climber, trial, fewest, now);
    } else if (now >= climber->hold_until) {
        bool fewer = climber->tries_down_next && may_shed(climber, trial.threads, fewest);
        climber->tries_down_next = !fewer;
        climber->has_found_convoy |= fewer;
        int held = climber->ceiling;
        try_threads(climber, trial, fewer);
        climber->ceiling = fewer ? climber->ceiling : MAX_OF(climber->ceiling, held);
    }
}

/* Waiters in a convoy sleep for long too, and must not pass for the victims of an outage. */
lnw_ns climber_longest_usual_sleep(const struct climber *climber)
{
    return climber->has_found_convoy ? MAX_OF(8 * climber->latency, CONVOY_PATIENCE)
                                     : 4 * climber->latency;
}

static void measure(struct climber *climber, struct climber_look look, lnw_ns now)
{
    climber->time += look.elapsed;
    climber->thread_time += (double)look.threads * (double)look.elapsed;
    climber->load_time += look.load * (double)look.elapsed;
    climber->ends += look.ends;
    if (look.ends == 0)
        return;
    if (!climber->least_latency) {
        climber->least_latency = MAX_OF(now - climber->began_at, SHORTEST_SLEEP);
        /* Until now every blocked worker has passed for hung. */
        climber->ceiling = MAX_OF(climber->ceiling, look.threads + 2 * look.hung);
    }
    climber->latency = MAX_OF(climber->latency, climber->least_latency);
    climber->ended_at = now;
}

static struct trial end_trial(struct climber *climber)
{
    double time = (double)climber->time;
    struct trial trial = {climber->thread_time / time, (double)climber->ends / time,
                          climber->load_time / time};
    climber->latency = (lnw_ns)(climber->thread_time / (double)climber->ends);
    climber->least_latency = MIN_OF(climber->least_latency, MAX_OF(climber->latency, 1));
    climber->time = 0;
    climber->thread_time = climber->load_time = 0;
    climber->ends = 0;
    return trial;
}

int climber_observe(struct climber *climber, struct climber_look look, lnw_ns now)
{
    if (!climber->ceiling || now - climber->needed_at > SEARCH_FORGOTTEN_AFTER) {
        *climber = (struct climber){.ceiling = 2 * look.threads, .began_at = now, .ended_at = now};
        look.elapsed = 0;
    }
    climber->needed_at = now;
    measure(climber, look, now);
    if (now - climber->ended_at > SHORTEST_TRIAL + climber_longest_usual_sleep(climber)) {
        /* Nothing ends, so there is no rate to compare. Each new thread starts a waiting key. */
        climber->ceiling = MAX_OF(climber->ceiling, 2 * look.threads);
        climber->ended_at = now;
    } else if (climber->time >= MAX_OF(SHORTEST_TRIAL, climber->hold_for / 4) &&
               climber->ends >= (uint64_t)MAX_OF(look.threads, FEWEST_ENDS)) {
        climb(climber, end_trial(climber), look.fewest, now);
    }
    climber->ceiling = MAX_OF(climber->ceiling, look.fewest);
    return climber->ceiling;
}
