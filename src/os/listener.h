/* A TCP socket that waits for connections. No child inherits it. */
#pragma once

#include "base/error.h"

struct os_listener {
    intptr_t socket;
    char address[64]; /* in digits, with no brackets */
    int port;
};

enum os_listening {
    LISTEN_OK,
    LISTEN_PORT_TAKEN,
    LISTEN_FAILED,
};

/* `host` is an address, or a name whose IPv4 address is preferred. Port 0 is any that is free.
 * `error` gets the cause alone. */
enum os_listening os_listener_open(const char *host, int port, struct os_listener *listener,
                                   struct error *error);
void os_listener_close(struct os_listener *listener);

/* True if the other end of a connection has closed it. Does not wait. */
bool os_socket_is_hung_up(intptr_t socket);
/* The other end's address, in digits; "" if it is not known. */
void os_socket_peer(intptr_t socket, char *out, size_t capacity);
