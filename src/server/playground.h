/* The routes that chat with one OpenAI-compatible server, and measure each response. */
#pragma once

#include "base/error.h"

#define PLAYGROUND_DEFAULT_TIMEOUT_S 120
#define PLAYGROUND_KEY_VARIABLE "INFERSPY_CHAT_KEY"

struct control;
struct feed;
struct http_server;
struct playground;

/* `timeout_ns` is how long the server may be silent. It contacts nothing yet, and fails for a URL
 * or a key that cannot be used. */
struct playground *playground_create(const char *url, int64_t timeout_ns, struct error *error);
/* Call it after HTTP has stopped. Takes NULL. */
void playground_destroy(struct playground *playground);

/* The URL in full, for feed_options.playground. */
const char *playground_endpoint(const struct playground *playground);
/* The feed and the control must outlast the HTTP server. False when out of memory. */
bool playground_add_routes(struct playground *playground, struct http_server *server,
                           struct feed *feed, struct control *control);
