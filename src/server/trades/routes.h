/* /api/v1/trades, and the same trades as CSV. */
#pragma once

#include "server/http.h"
#include "server/trades/book.h"

/* `book` must outlast the server. False when out of memory. */
bool trade_routes_add(struct http_server *server, struct book *book);
