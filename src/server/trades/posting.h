/* The trades of one request, which is also one line of the file. */
#pragma once

#include "base/json.h"
#include "trades/tracker.h"

#define POSTING_MAX_TRADES 10000

struct yajl_val_s;

/* Its texts last as long as the JSON that it was read from. */
struct posted_trade {
    const char *strategy;
    const char *id, *symbol; /* "" if not given */
    struct trade trade;      /* without the numbers of its names */
    bool has_exit;           /* else it closed when it was received */
    bool is_duplicate;
};

struct posting {
    int64_t received_ms;
    ARRAY(struct posted_trade) trades;
    bool lacks_memory; /* if it could not be read: that is why, and not its content */
};

/* `body` is one trade, or {"trades": [...]}. The posting is to be freed either way. */
bool posting_read_request(struct posting *posting, struct yajl_val_s *body, int64_t now_ms,
                          struct error *error);
/* The same for what posting_write_line() wrote. */
bool posting_read_line(struct posting *posting, struct yajl_val_s *line, struct error *error);
/* Leaves the duplicates out. */
void posting_write_line(const struct posting *posting, struct buffer *out);
void posting_free(struct posting *posting);

/* Tells a retry from another trade with the same id. */
uint64_t posted_trade_fingerprint(const struct posted_trade *posted);
/* Adds an object with the fields that it has. */
void posted_trade_write(struct json *json, const struct posted_trade *posted);
