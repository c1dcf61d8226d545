/* Which processes listen on a TCP port. */
#pragma once

#include "base/array.h"
#include "formats/endpoint.h"

struct port_owner {
    struct ip_address address; /* that the socket is bound to */
    int32_t pid;               /* 0 if this user may not know */
};

typedef ARRAY(struct port_owner) port_owner_list;

/* Adds each process that holds such a socket, for each socket. */
bool os_port_owners(int port, port_owner_list *owners, struct error *error);
