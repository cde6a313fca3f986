/* Counts CPUs from the affinity mask and from the quotas of cgroup v1 and v2. */
#include "os/cpus.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "os/file.h"
#include "os/machine.h"

enum { NUMBERS_SIZE = 64 };

/* The search for the quota of the process's group in one hierarchy. */
struct search {
    const char *root;
    const char *group; /* its path from the top of the hierarchy */
    bool is_v1;
    unsigned tightest; /* so far */
};

/* No limit is written "max" or "-1". */
static unsigned quota_in_cpus(const char *quota_text, const char *period_text)
{
    long long quota = strtoll(quota_text, NULL, 10);
    long long period = strtoll(period_text, NULL, 10);
    if (quota <= 0 || period <= 0)
        return UINT_MAX;
    return (unsigned)MIN_OF((quota - 1) / period + 1, UINT_MAX);
}

/* Reads the quota in the folder `mount`, followed by the first `length` bytes of `below`. */
static unsigned read_quota(const struct search *search, const char *mount, const char *below,
                           int length)
{
    char quota[NUMBERS_SIZE];
    char period[NUMBERS_SIZE];
    if (!file_read(quota, sizeof quota, "%s%s%.*s/%s", search->root, mount, length, below,
                   search->is_v1 ? "cpu.cfs_quota_us" : "cpu.max"))
        return UINT_MAX;
    if (!search->is_v1)
        return quota_in_cpus(quota, quota + strcspn(quota, " "));
    if (!file_read(period, sizeof period, "%s%s%.*s/cpu.cfs_period_us", search->root, mount, length,
                   below))
        return UINT_MAX;
    return quota_in_cpus(quota, period);
}

/* Reads the group and those of its ancestors that the mount shows. `top` is the group at the mount
 * point: in a container, the container's own. */
static void search_mount(struct search *search, const char *top, const char *mount)
{
    size_t top_length = strcmp(top, "/") == 0 ? 0 : strlen(top);
    if (strncmp(search->group, top, top_length) != 0)
        return;
    const char *below = search->group + top_length;
    if (*below && *below != '/')
        return;
    for (int length = (int)strlen(below); length >= 0; length--)
        if (!below[length] || below[length] == '/')
            search->tightest = MIN_OF(search->tightest, read_quota(search, mount, below, length));
}

static bool lists_cpu(char *controllers)
{
    while (controllers)
        if (strcmp(strsep(&controllers, ","), "cpu") == 0)
            return true;
    return false;
}

/* The table of mounts writes spaces and backslashes as a backslash and three octal digits. */
static const char *unescape(char *path)
{
    for (char *at = path; (at = strchr(at, '\\')) && strspn(at + 1, "01234567") >= 3; at++) {
        *at = (char)((at[1] - '0') << 6 | (at[2] - '0') << 3 | (at[3] - '0'));
        memmove(at + 1, at + 4, strlen(at + 4) + 1);
    }
    return path;
}

/* A line reads "id parent device top mount options... - type source controllers". */
static void visit_mount(char *line, void *context)
{
    struct search *search = context;
    const char *type = strstr(line, search->is_v1 ? " - cgroup " : " - cgroup2 ");
    if (!type || (search->is_v1 && !lists_cpu(strrchr(type, ' ') + 1)))
        return;
    for (int field = 0; field < 3; field++)
        strsep(&line, " ");
    char *top = strsep(&line, " ");
    char *mount = strsep(&line, " ");
    if (mount)
        search_mount(search, unescape(top), unescape(mount));
}

/* A line reads "id:controllers:group". That of v2 lists no controllers. */
static void visit_group(char *line, void *context)
{
    struct search *search = context;
    strsep(&line, ":");
    char *controllers = strsep(&line, ":");
    if (!line)
        return;
    search->group = line;
    search->is_v1 = *controllers != '\0';
    if (!search->is_v1 || lists_cpu(controllers))
        file_each_line(visit_mount, search, "%s/proc/self/mountinfo", search->root);
}

unsigned cpus_quota(const char *root)
{
    struct search search = {.root = root, .tightest = UINT_MAX};
    file_each_line(visit_group, &search, "%s/proc/self/cgroup", root);
    return search.tightest;
}

/* Returns how many CPUs that is. */
static unsigned read_affinity(pid_t thread, struct cpu_mask *mask)
{
    *mask = (struct cpu_mask){0};
    sched_getaffinity(thread, sizeof mask->sets, mask->sets);
    return (unsigned)CPU_COUNT_S(sizeof mask->sets, mask->sets);
}

unsigned cpus_of_process(struct cpu_mask *mask)
{
    unsigned own = read_affinity(0, mask);
    unsigned of_main = read_affinity(getpid(), mask);
    return own > of_main ? read_affinity(0, mask) : of_main;
}

unsigned cpus_allowed(void)
{
    unsigned affinity = cpus_of_process(&(struct cpu_mask){0});
    return MIN_OF(MAX_OF(affinity, 1), cpus_quota(""));
}
