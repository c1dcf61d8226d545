/* The routes that read a feed: status, recording, stream, report and records. */
#pragma once

#include "server/feed.h"

struct http_server;
struct http_request;

/* False when out of memory. */
bool feed_routes_add(struct http_server *server, struct feed *feed);

/* Answers as GET /api/v1/status does. */
void feed_reply_status(struct feed *feed, struct http_request *request);
