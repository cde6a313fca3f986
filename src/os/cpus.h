/* Which CPUs the process may use, and how many. */
#ifndef OS_CPUS_H
#define OS_CPUS_H

#include <sched.h>

enum { CPUS_MAX = 8192 }; /* the most that Linux can be built for */

struct cpu_mask {
    cpu_set_t sets[CPUS_MAX / (8 * sizeof(cpu_set_t))];
};

/* The process's affinity: its main thread's, as for taskset(1). If the caller's is wider, the main
 * thread has bound only itself, and the caller's counts. Returns how many CPUs it has. */
unsigned cpus_of_process(struct cpu_mask *mask);

/* The lesser of that affinity and the cgroup quota rounded up; at least 1. */
unsigned cpus_allowed(void);

/* The tightest quota on the process's cgroup and its ancestors, in CPUs rounded up, or UINT_MAX.
 * `root` goes before every path that is read: "" for this system. */
unsigned cpus_quota(const char *root);

#endif
