/* The routes that list programs, and that start and stop recordings. */
#pragma once

#include "server/control.h"
#include "server/http.h"

/* What the routes work on. It must outlast the server. */
struct control_routes {
    struct control *control;
    struct feed *feed;
};

/* False when out of memory. */
bool control_routes_add(struct http_server *server, struct control_routes *routes);
