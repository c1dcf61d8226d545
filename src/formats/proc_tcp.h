/* A line of /proc/net/tcp or /proc/net/tcp6. */
#pragma once

#include "formats/endpoint.h"

struct tcp_listener {
    struct ip_address address;
    int port;
    int64_t inode;
};

/* False for any line but that of a socket that listens. */
bool proc_tcp_parse_listener(const char *line, struct tcp_listener *listener);
