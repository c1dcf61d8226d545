#include "server/trades/posting.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <yajl/yajl_tree.h>

#include "base/text.h"
#include "server/trades/spelling.h"

/* From 1973 on, so that a date such as 20240105 is not taken for seconds. */
#define LEAST_SECONDS 1e8
#define MOST_SECONDS 1e11

static bool read_name(const char *key, yajl_val value, const char **name, struct error *error)
{
    /* Tickets and some exchanges' symbols are numbers. */
    const char *text = YAJL_IS_NUMBER(value) ? value->u.number.r : YAJL_GET_STRING(value);
    if (!text || strlen(text) > TRADE_NAME_BYTES_MAX)
        return error_set(error, "\"%s\" must be text of at most %d bytes", key,
                         TRADE_NAME_BYTES_MAX);
    for (size_t at = 0, size = strlen(text), length; at < size; at += length)
        if (!(length = text_character_length(text + at, size - at)) || (uint8_t)text[at] < ' ')
            return error_set(error, "\"%s\" must be UTF-8 with no control characters", key);
    *name = *text ? text : *name;
    return true;
}

static bool read_number(const char *key, yajl_val value, double *number, struct error *error)
{
    if (!YAJL_IS_DOUBLE(value))
        return error_set(error, "\"%s\" must be a number%s", key,
                         YAJL_IS_STRING(value) ? ", without quotes" : " of ordinary size");
    *number = YAJL_GET_DOUBLE(value);
    return true;
}

static bool read_time(const char *key, yajl_val value, int64_t *time_ms, struct error *error)
{
    double seconds = YAJL_IS_DOUBLE(value) ? YAJL_GET_DOUBLE(value) : 0;
    if (seconds >= LEAST_SECONDS && seconds < MOST_SECONDS) {
        *time_ms = llround(seconds * 1000);
        return true;
    }
    return (YAJL_IS_STRING(value) && spelling_read_time(value->u.string, time_ms)) ||
           error_set(error,
                     "\"%s\" must be a time such as \"2024-01-05T14:30:00Z\", or seconds (not "
                     "milliseconds) since 1970",
                     key);
}

enum field {
    ID,
    STRATEGY,
    SYMBOL,
    PNL,
    PNL_PERCENT,
    ENTRY_TIME,
    EXIT_TIME,
    FIELDS
};

static const char *const keys[FIELDS] = {"id",          "strategy",   "symbol",   "pnl",
                                         "pnl_percent", "entry_time", "exit_time"};

static bool read_field(enum field field, yajl_val value, struct posted_trade *posted,
                       struct error *error)
{
    const char *key = keys[field];
    switch (field) {
    case ID:
        return read_name(key, value, &posted->id, error);
    case STRATEGY:
        return read_name(key, value, &posted->strategy, error);
    case SYMBOL:
        return read_name(key, value, &posted->symbol, error);
    case PNL:
        return read_number(key, value, &posted->trade.pnl, error);
    case PNL_PERCENT:
        return read_number(key, value, &posted->trade.return_percent, error);
    case ENTRY_TIME:
        return read_time(key, value, &posted->trade.entry_ms, error);
    default:
        posted->has_exit = true;
        return read_time(key, value, &posted->trade.exit_ms, error);
    }
}

static bool add_trade(struct posting *posting, yajl_val object, struct error *error)
{
    if (!YAJL_IS_OBJECT(object))
        return error_set(error, "it must be an object");
    struct posted_trade posted = {
        .strategy = TRADE_DEFAULT_STRATEGY,
        .id = "",
        .symbol = "",
        .trade = {.pnl = NAN,
                  .return_percent = NAN,
                  .entry_ms = TRADE_NO_TIME,
                  .exit_ms = posting->received_ms},
    };
    bool is_given[FIELDS] = {0};
    for (size_t i = 0; i < object->u.object.len; i++) {
        const char *key = object->u.object.keys[i];
        yajl_val value = object->u.object.values[i];
        enum field field = 0;
        while (field < FIELDS && strcmp(key, keys[field]) != 0)
            field++;
        if (field == FIELDS)
            return error_set(error, "there is no field \"%.80s\"", key);
        if (is_given[field])
            return error_set(error, "\"%s\" is given twice", key);
        is_given[field] = true;
        if (!YAJL_IS_NULL(value) && !read_field(field, value, &posted, error))
            return false;
    }
    if (isnan(posted.trade.pnl))
        return error_set(error, "\"pnl\" is missing");
    if (!posted.has_exit && posted.trade.entry_ms > posting->received_ms)
        return error_set(error, "\"entry_time\" is in the future; a time with no zone is UTC");
    if (!trade_check(&posted.trade, error))
        return false;
    posting->lacks_memory = !ARRAY_PUSH(posting->trades, posted);
    return !posting->lacks_memory || error_no_memory(error);
}

static bool add_list(struct posting *posting, yajl_val list, struct error *error)
{
    if (!YAJL_IS_ARRAY(list) || list->u.array.len > POSTING_MAX_TRADES)
        return error_set(error, "\"trades\" must be a list of at most %d", POSTING_MAX_TRADES);
    struct error cause;
    for (size_t i = 0; i < list->u.array.len; i++)
        if (!add_trade(posting, list->u.array.values[i], &cause))
            return error_set(error, "trade %zu: %s", i + 1, cause.text);
    return true;
}

static yajl_val member(yajl_val object, const char *key)
{
    return yajl_tree_get(object, (const char *[]){key, NULL}, yajl_t_any);
}

bool posting_read_request(struct posting *posting, yajl_val body, int64_t now_ms,
                          struct error *error)
{
    *posting = (struct posting){.received_ms = now_ms};
    yajl_val list = member(body, "trades");
    if (list && body->u.object.len > 1)
        return error_set(error, "no other field goes beside \"trades\"");
    return list ? add_list(posting, list, error) : add_trade(posting, body, error);
}

bool posting_read_line(struct posting *posting, yajl_val line, struct error *error)
{
    *posting = (struct posting){0};
    if (!YAJL_IS_OBJECT(line))
        return error_set(error, "it is not a JSON object");
    return read_time("received", member(line, "received"), &posting->received_ms, error) &&
           add_list(posting, member(line, "trades"), error);
}

void posted_trade_write(struct json *json, const struct posted_trade *posted)
{
    const struct trade *trade = &posted->trade;
    json_begin_object(json, NULL);
    if (*posted->id)
        json_text(json, keys[ID], posted->id);
    json_text(json, keys[STRATEGY], posted->strategy);
    if (*posted->symbol)
        json_text(json, keys[SYMBOL], posted->symbol);
    json_digits(json, keys[PNL], spelling_of_number(trade->pnl).text);
    if (!isnan(trade->return_percent))
        json_digits(json, keys[PNL_PERCENT], spelling_of_number(trade->return_percent).text);
    if (trade->entry_ms != TRADE_NO_TIME)
        json_text(json, keys[ENTRY_TIME], spelling_of_time(trade->entry_ms).text);
    if (posted->has_exit)
        json_text(json, keys[EXIT_TIME], spelling_of_time(trade->exit_ms).text);
    json_end_object(json);
}

void posting_write_line(const struct posting *posting, struct buffer *out)
{
    struct json *json = json_create_in(out, false);
    if (!json) {
        out->failed = true;
        return;
    }
    json_begin_object(json, NULL);
    json_text(json, "received", spelling_of_time(posting->received_ms).text);
    json_begin_array(json, "trades");
    for (size_t i = 0; i < posting->trades.count; i++)
        if (!posting->trades.items[i].is_duplicate)
            posted_trade_write(json, &posting->trades.items[i]);
    json_end_array(json);
    json_end_object(json);
    json_end_line(json);
    json_destroy(json);
}

void posting_free(struct posting *posting)
{
    free(posting->trades.items);
    *posting = (struct posting){0};
}

uint64_t posted_trade_fingerprint(const struct posted_trade *posted)
{
    const struct trade *trade = &posted->trade;
    const double numbers[] = {trade->pnl, trade->return_percent};
    const int64_t times[] = {trade->entry_ms, posted->has_exit ? trade->exit_ms : TRADE_NO_TIME};
    uint64_t hash = text_hash(0, posted->symbol);
    hash = text_hash_bytes(hash, (const char *)numbers, sizeof numbers);
    return text_hash_bytes(hash, (const char *)times, sizeof times);
}
