#include "os/listener.h"

#include <errno.h>
#include <netdb.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

static bool describe(int descriptor, struct os_listener *listener)
{
    struct sockaddr_storage bound;
    socklen_t size = sizeof bound;
    char port[8];
    if (getsockname(descriptor, (struct sockaddr *)&bound, &size) != 0 ||
        getnameinfo((struct sockaddr *)&bound, size, listener->address, sizeof listener->address,
                    port, sizeof port, NI_NUMERICHOST | NI_NUMERICSERV) != 0)
        return false;
    listener->socket = descriptor;
    listener->port = (int)strtol(port, NULL, 10);
    return true;
}

static enum os_listening listen_at(const struct addrinfo *address, struct os_listener *listener,
                                   struct error *error)
{
    int descriptor = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0), on = 1;
    /* A restart need not wait for the last run's connections to lapse. */
    if (descriptor >= 0 && setsockopt(descriptor, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) == 0 &&
        bind(descriptor, address->ai_addr, address->ai_addrlen) == 0 &&
        listen(descriptor, SOMAXCONN) == 0 && describe(descriptor, listener))
        return LISTEN_OK;
    int cause = errno;
    if (descriptor >= 0)
        close(descriptor);
    error_set(error, "%s", strerror(cause));
    return cause == EADDRINUSE ? LISTEN_PORT_TAKEN : LISTEN_FAILED;
}

enum os_listening os_listener_open(const char *host, int port, struct os_listener *listener,
                                   struct error *error)
{
    char service[16];
    snprintf(service, sizeof service, "%d", port);
    struct addrinfo wanted = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV}, *found;
    int failure = getaddrinfo(host, service, &wanted, &found);
    if (failure || !found) {
        error_set(error, "%s", gai_strerror(failure));
        return LISTEN_FAILED;
    }
    const struct addrinfo *ipv4 = found;
    while (ipv4 && ipv4->ai_family != AF_INET)
        ipv4 = ipv4->ai_next;
    enum os_listening result = listen_at(ipv4 ? ipv4 : found, listener, error);
    freeaddrinfo(found);
    return result;
}

void os_listener_close(struct os_listener *listener)
{
    close((int)listener->socket);
}

bool os_socket_is_hung_up(intptr_t socket)
{
    struct pollfd watched = {.fd = (int)socket, .events = POLLRDHUP};
    return poll(&watched, 1, 0) > 0;
}

void os_socket_peer(intptr_t socket, char *out, size_t capacity)
{
    struct sockaddr_storage peer;
    socklen_t size = sizeof peer;
    if (getpeername((int)socket, (struct sockaddr *)&peer, &size) != 0 ||
        getnameinfo((struct sockaddr *)&peer, size, out, (socklen_t)capacity, NULL, 0,
                    NI_NUMERICHOST) != 0)
        *out = '\0';
}
