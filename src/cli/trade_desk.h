/* The part of `serve` that takes trades. */
#pragma once

#include "monitor/config.h"
#include "server/metrics.h"
#include "server/trades/book.h"

/* Reads the file, if there is one, and adds the routes. `typed_path` may be NULL. Only a file that
 * the user named can make it fail. Destroy the book after the server and the metrics. */
struct book *trade_desk_open(const char *typed_path, const struct config *config,
                             struct server *server, struct metrics *metrics, struct error *error);
