/* Plumbing that several examples need: sockets on 127.0.0.1, the clock and the stop signals. */
#ifndef EXAMPLES_SYSTEM_H
#define EXAMPLES_SYSTEM_H

#include <signal.h>

#include <lanewheel/base.h>

/* Listens on a free port. */
int loopback_listen(void);
int loopback_port(int listener);
int loopback_connect(int port);

/* The clock of lnw_now(), for code that has no scheduler. */
lnw_ns system_now(void);

/* Blocks SIGTERM, SIGINT and SIGALRM, for sigwait() or signalfd() to take, and ignores SIGPIPE.
 * Call it before starting a thread. */
sigset_t block_stop_signals(void);

#endif
