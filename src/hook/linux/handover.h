/* How a hook hands its channel to the collector: one message on a local socket. */
#pragma once

#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "hook/channel.h"

/* Holds the socket's name, then the token. Anyone can list the name; the token is the secret. */
#define HANDOVER_VARIABLE "INFERSPY_CHANNEL"
/* Holds a profile_order: the limit in decimal, then the folder. */
#define PROFILE_VARIABLE "INFERSPY_OPERATORS"
/* Holds the name or the path of a standing collector's socket. The first variable goes before it.
 */
#define STANDING_VARIABLE "INFERSPY_SOCKET"
#define STANDING_NAME_BYTES 96
#define HANDOVER_NAME_SIZE 16
#define HANDOVER_TOKEN_SIZE 32

struct invitation {
    char name[HANDOVER_NAME_SIZE], token[HANDOVER_TOKEN_SIZE];
};

/* The channel's descriptor comes with it, unless `error` is set. */
struct handover {
    uint32_t version;
    int32_t error; /* the errno that kept the hook from making a channel, or 0 */
    char token[HANDOVER_TOKEN_SIZE];
};

union descriptor_space {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(sizeof(int))];
};

/* The name is abstract, so nothing is left behind if the collector is killed. */
static inline socklen_t handover_address(const struct invitation *invitation,
                                         struct sockaddr_un *address)
{
    static const char prefix[] = "\0inferspy-";
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    memcpy(address->sun_path, prefix, sizeof prefix - 1);
    memcpy(address->sun_path + sizeof prefix - 1, invitation->name, HANDOVER_NAME_SIZE);
    return offsetof(struct sockaddr_un, sun_path) + sizeof prefix - 1 + HANDOVER_NAME_SIZE;
}

/* `name` is shorter than STANDING_NAME_BYTES. One that is no path is abstract too. */
static inline socklen_t handover_standing_address(const char *name, struct sockaddr_un *address)
{
    static const char prefix[] = "\0inferspy/";
    size_t start = *name == '/' ? 0 : sizeof prefix - 1, length = strlen(name);
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    memcpy(address->sun_path, prefix, start);
    memcpy(address->sun_path + start, name, length + 1);
    return (socklen_t)(offsetof(struct sockaddr_un, sun_path) + start + length);
}
