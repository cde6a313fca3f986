/* How many CPUs the process may use. */
#ifndef OS_CPUS_H
#define OS_CPUS_H

/* The lesser of the affinity mask and the cgroup quota rounded up; at least 1. */
unsigned cpus_allowed(void);

#endif
