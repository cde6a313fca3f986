/* How many CPUs the process may use. */
#ifndef OS_CPUS_H
#define OS_CPUS_H

enum { CPUS_MAX = 8192 }; /* the most that Linux can be built for */

/* The lesser of the affinity mask and the cgroup quota rounded up; at least 1. */
unsigned cpus_allowed(void);

/* The tightest quota on the process's cgroup and its ancestors, in CPUs rounded up, or UINT_MAX.
 * `root` goes before every path that is read: "" for this system. */
unsigned cpus_quota(const char *root);

#endif
