/* Counts CPUs from the affinity mask and from the quotas of cgroup v1 and v2. */
#include "os/cpus.h"

#include <limits.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>

#include "os/file.h"
#include "os/machine.h"

enum { NUMBERS_SIZE = 64 };

/* Reads the quota of one group, in CPUs, from where systemd and container runtimes mount it. */
typedef unsigned quota_reader(const char *root, const char *group);

/* No limit is written "max" or "-1". */
static unsigned quota_in_cpus(const char *quota_text, const char *period_text)
{
    long long quota = strtoll(quota_text, NULL, 10);
    long long period = strtoll(period_text, NULL, 10);
    if (quota <= 0 || period <= 0)
        return UINT_MAX;
    return (unsigned)MIN_OF((quota - 1) / period + 1, UINT_MAX);
}

static unsigned read_v1_quota(const char *root, const char *group)
{
    char quota[NUMBERS_SIZE];
    char period[NUMBERS_SIZE];
    if (!file_read(quota, sizeof quota, "%s/sys/fs/cgroup/cpu%s/cpu.cfs_quota_us", root, group) ||
        !file_read(period, sizeof period, "%s/sys/fs/cgroup/cpu%s/cpu.cfs_period_us", root, group))
        return UINT_MAX;
    return quota_in_cpus(quota, period);
}

static unsigned read_v2_quota(const char *root, const char *group)
{
    char both[NUMBERS_SIZE];
    if (!file_read(both, sizeof both, "%s/sys/fs/cgroup%s/cpu.max", root, group))
        return UINT_MAX;
    return quota_in_cpus(both, both + strcspn(both, " "));
}

/* Walks up to the mount point, which in a container is the group itself under another name. */
static unsigned tightest_quota(quota_reader *read_quota, const char *root, char *group)
{
    unsigned tightest = UINT_MAX;
    for (char *end = group + strlen(group); end; end = strrchr(group, '/')) {
        *end = '\0';
        unsigned quota = read_quota(root, group);
        tightest = MIN_OF(tightest, quota);
    }
    return tightest;
}

static bool lists_cpu(char *controllers)
{
    while (controllers)
        if (strcmp(strsep(&controllers, ","), "cpu") == 0)
            return true;
    return false;
}

/* A line reads "id:controllers:group". That of v2 lists no controllers. */
static unsigned quota_of_line(const char *root, char *line)
{
    strsep(&line, ":");
    char *controllers = strsep(&line, ":");
    if (!line)
        return UINT_MAX;
    if (!*controllers)
        return tightest_quota(read_v2_quota, root, line);
    return lists_cpu(controllers) ? tightest_quota(read_v1_quota, root, line) : UINT_MAX;
}

unsigned cpus_quota(const char *root)
{
    char text[PATH_MAX];
    unsigned tightest = UINT_MAX;
    char *lines = file_read(text, sizeof text, "%s/proc/self/cgroup", root) ? text : NULL;
    while (lines) {
        unsigned quota = quota_of_line(root, strsep(&lines, "\n"));
        tightest = MIN_OF(tightest, quota);
    }
    return tightest;
}

unsigned cpus_allowed(void)
{
    cpu_set_t set[CPUS_MAX / CPU_SETSIZE];
    if (sched_getaffinity(0, sizeof set, set) != 0)
        return 1;
    unsigned affinity = (unsigned)CPU_COUNT_S(sizeof set, set);
    unsigned quota = cpus_quota("");
    return MIN_OF(affinity, quota);
}
