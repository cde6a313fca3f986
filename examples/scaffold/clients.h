/* keepalive's clients: a child process with a few thousand connections, not all well behaved. */
#ifndef EXAMPLES_CLIENTS_H
#define EXAMPLES_CLIENTS_H

#include <lanewheel/base.h>

/* A packet is one byte. */
enum {
    PACKET_ALIVE = 'a',     /* needs no handler */
    PACKET_REQUEST = 'r',   /* its handler blocks */
    PACKET_UPLOAD = 'u',    /* its handler computes */
    PACKET_QUERY = 'q',     /* its handler replies */
    PACKET_REPLY = 'y',     /* from the server */
    PACKET_HEARTBEAT = 'h', /* from the server */
};

/* Raises the open-file limit, and makes do with fewer clients if it is still low. It forks, so
 * call it before starting a thread. */
void clients_start(int port, lnw_ns idle_timeout);
bool clients_running(void);

/* Prints what the clients saw, once they have left. False if the wrong ones were timed out, or
 * a query got no reply. */
bool clients_report(unsigned server_timeouts);

#endif
