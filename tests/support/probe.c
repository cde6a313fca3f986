/* The callbacks of probes, and the trace that they write. */
#include "probe.h"

#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include <lanewheel/lanewheel.h>

enum { PROBES = 'z' - 'a' + 1 };

static struct probe probes[PROBES];
static const lnw_task plain = PROBE_TASK(.name = "probe");

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct trace trace;         /* lock */
static lnw_ticket tickets[PROBES]; /* lock */

struct probe *probe(int name)
{
    return &probes[name - 'a'];
}

static int name_of(const struct probe *self)
{
    return 'a' + (int)(self - probes);
}

const lnw_task *probe_task(int name)
{
    const lnw_task *task = probe(name)->script.task;
    return task ? task : &plain;
}

lnw_ticket probe_ticket(int name)
{
    pthread_mutex_lock(&lock);
    lnw_ticket ticket = tickets[name - 'a'];
    pthread_mutex_unlock(&lock);
    return ticket;
}

static void take_ticket(const lnw_call *call, const struct probe *self)
{
    lnw_ticket ticket = lnw_defer(call);
    pthread_mutex_lock(&lock);
    tickets[self - probes] = ticket;
    pthread_mutex_unlock(&lock);
}

lnw_next probe_run(const lnw_call *call, void *arg)
{
    struct probe *self = arg;
    unsigned run = self->runs < PROBE_RUNS ? self->runs : PROBE_RUNS - 1;
    self->seen[run] = (struct sighting){*call, lnw_now(call->sched), gettid()};
    if (self->script.results[run] == LNW_PENDING)
        take_ticket(call, self);
    self->runs++;

    char event[16];
    (void)snprintf(event, sizeof event, "%c%u", name_of(self), call->attempt);
    trace_note(event);
    if (self->script.blocks)
        gate_pass(&self->gate);
    return self->script.act ? self->script.act(call, self) : self->script.results[run];
}

void probe_release(const lnw_end *end, void *arg)
{
    static const char *const reasons[] = {
        [LNW_END_DONE] = "done",           [LNW_END_FAILED] = "failed",
        [LNW_END_CANCELLED] = "cancelled", [LNW_END_REPLACED] = "replaced",
        [LNW_END_SHUTDOWN] = "shutdown",   [LNW_END_DROPPED] = "dropped",
        [LNW_END_EXPIRED] = "expired",
    };
    struct probe *self = arg;
    self->end = *end;
    self->release_thread = gettid();
    if (self->script.on_release)
        self->script.on_release(self);
    self->releases++;

    char event[16];
    (void)snprintf(event, sizeof event, "%c:%s", name_of(self), reasons[end->why]);
    trace_note(event);
    if (self->script.release_blocks)
        gate_pass(&self->gate);
}

void probes_script(const char *names, const struct script *script)
{
    for (; *names; names++)
        probe(*names)->script = *script;
}

void probes_clear(void)
{
    memset(probes, 0, sizeof probes);
    memset(tickets, 0, sizeof tickets);
    trace = (struct trace){0};
}

void trace_note(const char *event)
{
    pthread_mutex_lock(&lock);
    size_t used = strlen(trace.text);
    (void)snprintf(trace.text + used, sizeof trace.text - used, "%s ", event);
    pthread_mutex_unlock(&lock);
}

struct trace trace_read(void)
{
    pthread_mutex_lock(&lock);
    struct trace copy = trace;
    pthread_mutex_unlock(&lock);
    return copy;
}

void trace_consume(size_t length)
{
    pthread_mutex_lock(&lock);
    memmove(trace.text, trace.text + length, sizeof trace.text - length);
    pthread_mutex_unlock(&lock);
}
