/* Sockets on 127.0.0.1, the clock and the stop signals. */
#include "system.h"

#include <netinet/in.h>
#include <sys/socket.h>
#include <time.h>

#include "must.h"

static struct sockaddr_in loopback(int port)
{
    return (struct sockaddr_in){.sin_family = AF_INET,
                                .sin_port = htons((uint16_t)port),
                                .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
}

int loopback_listen(void)
{
    struct sockaddr_in address = loopback(0);
    int listener = MUST_SYS(socket(AF_INET, SOCK_STREAM, 0));
    MUST_SYS(bind(listener, (struct sockaddr *)&address, sizeof address));
    MUST_SYS(listen(listener, SOMAXCONN));
    return listener;
}

int loopback_port(int listener)
{
    struct sockaddr_in address = {0};
    socklen_t length = sizeof address;
    MUST_SYS(getsockname(listener, (struct sockaddr *)&address, &length));
    return ntohs(address.sin_port);
}

int loopback_connect(int port)
{
    struct sockaddr_in address = loopback(port);
    int fd = MUST_SYS(socket(AF_INET, SOCK_STREAM, 0));
    MUST_SYS(connect(fd, (struct sockaddr *)&address, sizeof address));
    return fd;
}

lnw_ns system_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return LNW_SEC(now.tv_sec) + now.tv_nsec;
}

sigset_t block_stop_signals(void)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGALRM);
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
    (void)signal(SIGPIPE, SIG_IGN);
    return signals;
}
