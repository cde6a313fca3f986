/* A Redis module that holds a scheduler from load to unload. Debian has no redismodule.h, so this
 * declares the three calls that it needs. */
#include <lanewheel/lanewheel.h>

typedef int command(void *context, void **arguments, int count);

static void (*set_attributes)(void *context, const char *name, int version, int api_version);
static int (*create_command)(void *context, const char *name, command *run, const char *flags,
                             int first_key, int last_key, int key_step);
static int (*reply_with_number)(void *context, long long number);

int plugin_run(void);

static lnw_sched *sched;

static lnw_next find_release(const lnw_call *call, void *release)
{
    (void)call;
    *(int *)release = plugin_run();
    return LNW_DONE;
}

static int reply_with_release(void *context, void **arguments, int count)
{
    (void)arguments, (void)count;
    static const lnw_task task = {.run = find_release};
    int release = 0;
    lnw_submit(sched, 1, &task, &release);
    lnw_flush(sched, LNW_NEVER);
    return reply_with_number(context, release);
}

int RedisModule_OnLoad(void *context, void **arguments, int count)
{
    (void)arguments, (void)count;
    int (*look_up)(const char *name, void *out) = *(int (**)(const char *, void *))context;
    if (look_up("RedisModule_SetModuleAttribs", &set_attributes) ||
        look_up("RedisModule_CreateCommand", &create_command) ||
        look_up("RedisModule_ReplyWithLongLong", &reply_with_number))
        return 1;
    set_attributes(context, "wheel", 1, 1);
    return create_command(context, "wheel.release", reply_with_release, "", 0, 0, 0) ||
           lnw_create(NULL, &sched) != LNW_OK;
}

int RedisModule_OnUnload(void *context)
{
    (void)context;
    return lnw_destroy(sched) != LNW_OK;
}
