/* A scheduler inside a libuv loop. It starts no thread: the loop watches lnw_fd() and calls
 * lnw_poll(), so every callback runs on the loop's thread and may use libuv.
 *
 * A timer writes bursts of lines with uv_fs_write(). libuv's thread pool may reorder writes that
 * are in flight together. Here each is a job under the file's key, so the next one waits.
 */
#include <stdlib.h>
#include <unistd.h>

#include <lanewheel/lanewheel.h>
#include <uv.h>

#include "scaffold/must.h"

enum { LINES = 20, BURST = 4 };

struct app {
    uv_loop_t loop;
    uv_poll_t watcher;
    lnw_sched *sched;
    unsigned submitted, ended, written;
};

struct line {
    struct app *app;
    uv_fs_t request;
    lnw_ticket ticket;
    char text[32];
    int length;
};

static void on_written(uv_fs_t *request)
{
    const struct line *line = request->data;
    lnw_next result = request->result == line->length ? LNW_DONE : LNW_FAILED;
    uv_fs_req_cleanup(request);
    MUST(lnw_complete(line->app->sched, line->ticket, result));
}

static lnw_next write_line(const lnw_call *call, void *arg)
{
    struct line *line = arg;
    uv_buf_t buffer = uv_buf_init(line->text, (unsigned)line->length);
    line->request.data = line;
    line->ticket = lnw_defer(call);
    int error =
        uv_fs_write(&line->app->loop, &line->request, STDOUT_FILENO, &buffer, 1, -1, on_written);
    return error ? LNW_FAILED : LNW_PENDING;
}

/* The loop ends with the last line, since a shutdown would keep it from completing a write. */
static void free_line(const lnw_end *end, void *arg)
{
    struct line *line = arg;
    line->app->written += end->why == LNW_END_DONE;
    if (++line->app->ended == LINES)
        uv_close((uv_handle_t *)&line->app->watcher, NULL);
    free(line);
}

static const lnw_task writer = {.name = "writer", .run = write_line, .release = free_line};

static lnw_next write_burst(const lnw_call *call, void *arg)
{
    struct app *app = arg;
    for (int i = 0; i < BURST; i++) {
        struct line *line = MUST_GET(malloc(sizeof *line));
        line->app = app;
        line->length = snprintf(line->text, sizeof line->text, "line %u\n", ++app->submitted);
        MUST(lnw_submit(call->sched, STDOUT_FILENO, &writer, line));
    }
    return app->submitted < LINES ? LNW_DONE : LNW_STOP;
}

static const lnw_task ticker = {.name = "ticker", .run = write_burst};

/* The budget gives the loop's other handles a turn. The fd stays readable while work remains. */
static void on_readable(uv_poll_t *watcher, int status, int events)
{
    (void)events;
    const struct app *app = watcher->data;
    if (status < 0)
        die("uv_poll", uv_strerror(status));
    MUST(lnw_poll(app->sched, 64));
}

int main(void)
{
    struct app app = {0};
    MUST(lnw_create(&(lnw_config){.mode = LNW_EMBEDDED}, &app.sched));
    if (uv_loop_init(&app.loop) || uv_poll_init(&app.loop, &app.watcher, lnw_fd(app.sched)) ||
        uv_poll_start(&app.watcher, UV_READABLE, on_readable))
        die("libuv", "it cannot watch the scheduler");
    app.watcher.data = &app;

    MUST(lnw_every(app.sched, 0, &ticker, &app, 0, LNW_MS(50), NULL));
    uv_run(&app.loop, UV_RUN_DEFAULT);

    MUST(lnw_shutdown(app.sched, LNW_SEC(1)));
    MUST(lnw_destroy(app.sched)); /* After the watcher has closed, since this closes the fd. */
    uv_loop_close(&app.loop);
    return app.written == LINES ? EXIT_SUCCESS : EXIT_FAILURE;
}
