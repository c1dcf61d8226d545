/* Talks to the chat server, and puts what goes wrong into words. Each call blocks. */
#pragma once

#include "base/buffer.h"
#include "formats/chat_reply.h"
#include "formats/endpoint.h"

#define CHAT_KEY_BYTES 2048

struct chat_client {
    struct endpoint endpoint;
    char key[CHAT_KEY_BYTES];
    int64_t timeout_ns; /* for the first token, and for each after it */
};

struct chat_failure {
    struct error error;
    const char *fix; /* or NULL */
};

struct chat_listener {
    bool (*has_left)(void *context); /* polled: true ends the call, as a failure */
    void (*take_output)(void *context, const char *text, const char *reasoning);
    void *context;
};

/* Times are on the timeline's clock. A failed response is described as far as it got. */
struct chat_response {
    bool was_accepted; /* the server began on it */
    int64_t start_ns, end_ns;
    int64_t first_output_ns; /* or UNKNOWN */
    int64_t tokens;          /* or UNKNOWN */
    bool tokens_estimated;   /* the server gave no count, so each piece counts as one */
    double tokens_per_s;     /* after the first; or NAN */
    char finish_reason[64];  /* or "" */
};

bool chat_client_respond(const struct chat_client *client, const struct buffer *request,
                         const struct chat_listener *listener, struct chat_response *response,
                         struct chat_failure *failure);

/* The caller frees `models` after a success. The listener needs no `take_output`. */
bool chat_client_list_models(const struct chat_client *client, const struct chat_listener *listener,
                             struct chat_reply *models, struct chat_failure *failure);
