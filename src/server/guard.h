/* Decides who may use the server. docs/api.md gives the rules. */
#pragma once

#include "base/error.h"

#define GUARD_HOST_BYTES 256
#define GUARD_TOKEN_BYTES 257
#define GUARD_SHORTEST_TOKEN 16

struct guard {
    char token[GUARD_TOKEN_BYTES];
    char host[GUARD_HOST_BYTES]; /* what the server was told to listen on */
    bool is_loopback;
};

/* What a request says of itself. NULL for what it leaves out. */
struct guard_claims {
    const char *host, *origin, *fetch_site, *authorization; /* its headers */
    const char *token;                                      /* from its query */
};

struct guard_refusal {
    int status;
    const char *why, *fix;
};

/* NULL if the request may go on. */
const struct guard_refusal *guard_check(const struct guard *guard,
                                        const struct guard_claims *claims, bool is_public);

bool guard_make_token(char token[GUARD_TOKEN_BYTES], struct error *error);
/* Checks a user's own token. The error says what a token must be, and never shows it. */
bool guard_check_token(const char *token, struct error *error);

/* For an address in digits. */
bool guard_is_loopback(const char *address);

/* Splits HOST, HOST:PORT or [IPV6]:PORT. `*port` is then the text after the colon, or NULL. */
bool guard_split_address(const char *address, char host[GUARD_HOST_BYTES], const char **port);
