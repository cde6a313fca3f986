/* Reads this process's figures from /proc. */
#include "process.h"

#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The text of a status file. It is empty if its thread has just exited. */
struct status {
    char text[8192];
};

static struct status read_status(const char *path)
{
    struct status status = {0};
    FILE *file = fopen(path, "re");
    if (file) {
        status.text[fread(status.text, 1, sizeof status.text - 1, file)] = '\0';
        (void)fclose(file);
    }
    return status;
}

static const char *value_of(const struct status *status, const char *label)
{
    const char *found = strstr(status->text, label);
    return found ? found + strlen(label) : "";
}

static size_t number_of(const struct status *status, const char *label)
{
    return strtoul(value_of(status, label), NULL, 10);
}

static bool is_asleep(const struct status *status)
{
    return *value_of(status, "\nState:\t") == 'S';
}

size_t process_threads(void)
{
    struct status status = read_status("/proc/self/status");
    return number_of(&status, "\nThreads:");
}

size_t process_rss(void)
{
    struct status status = read_status("/proc/self/status");
    return number_of(&status, "\nVmRSS:") * 1024;
}

bool process_thread_sleeps(pid_t thread)
{
    char path[64];
    (void)snprintf(path, sizeof path, "/proc/self/task/%d/status", thread);
    struct status status = read_status(path);
    return is_asleep(&status);
}

struct census process_census(const char *prefix)
{
    struct census census = {0};
    glob_t paths = {0};
    glob("/proc/self/task/*/status", GLOB_NOSORT, NULL, &paths);
    for (size_t i = 0; i < paths.gl_pathc; i++) {
        struct status status = read_status(paths.gl_pathv[i]);
        if (strncmp(value_of(&status, "Name:\t"), prefix, strlen(prefix)) != 0)
            continue;
        census.threads++;
        census.asleep += is_asleep(&status);
        census.sleeps += number_of(&status, "\nvoluntary_ctxt_switches:");
    }
    globfree(&paths);
    return census;
}
