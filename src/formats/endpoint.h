/* The URL of a server that inferspy makes requests to. */
#pragma once

#include "base/error.h"

#define ENDPOINT_URL_BYTES 1024

/* An IPv6 address, or an IPv4 one as ::ffff:a.b.c.d. */
struct ip_address {
    uint8_t bytes[16];
};

struct ip_address ip_address_v4(const uint8_t bytes[4]);

struct endpoint {
    char url[ENDPOINT_URL_BYTES]; /* in full */
    bool is_secure;
    char host[256]; /* an IPv6 address keeps its brackets */
    int port;
    size_t path_at; /* in `url` */
    /* What the host stands for, if it is certain to be this machine. */
    struct ip_address loopbacks[2];
    size_t loopback_count;
};

/* Takes [http[s]://]HOST[:PORT][/PATH], and keeps the path as it is. */
bool endpoint_parse_exact(const char *text, struct endpoint *endpoint, struct error *error);
/* The same for an OpenAI-compatible server's base: with no slash at its end, and /v1 for no path.
 */
bool endpoint_parse(const char *text, struct endpoint *endpoint, struct error *error);

/* 0 if a socket that listens on `bound` takes no connection to `wanted`. Of those that do, the OS
 * prefers the highest. */
int ip_address_preference(const struct ip_address *bound, const struct ip_address *wanted);
