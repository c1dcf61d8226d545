#include "server/trades/routes.h"

#include <stdlib.h>
#include <string.h>

#include "os/clock.h"
#include "server/trades/spelling.h"
#include "trades/outputs.h"

#define LATEST_TRADES 20
#define ROWS_AT_ONCE 1000

/* Answers, unless the outcome is BOOK_DONE. */
static bool is_done(struct http_request *request, enum book_outcome outcome,
                    const struct error *error)
{
    static const struct {
        int status;
        const char *fix;
    } refusals[] = {
        [BOOK_TAKEN] = {503, "use that server, or give this one its own --trades-file"},
        [BOOK_CONFLICT] = {409, "give each trade of a strategy its own id"},
        [BOOK_FULL] = {422, "begin a new file with --trades-file"},
        [BOOK_FAILED] = {507, "mend that and try again, or name another file with --trades-file"},
    };
    if (outcome != BOOK_DONE)
        http_reply_error(request, refusals[outcome].status, refusals[outcome].fix, "%s",
                         error->text);
    return outcome == BOOK_DONE;
}

static void acknowledge(struct http_request *request, const struct posting *posting)
{
    int64_t duplicates = 0;
    for (size_t i = 0; i < posting->trades.count; i++)
        duplicates += posting->trades.items[i].is_duplicate;
    struct json *json = http_reply_json(request, 200);
    if (!json)
        return;
    json_begin_object(json, NULL);
    json_integer(json, "added", (int64_t)posting->trades.count - duplicates);
    json_integer(json, "duplicates", duplicates);
    json_end_object(json);
}

static void post_trades(struct http_request *request, void *book)
{
    struct yajl_val_s *body = http_json_body(request);
    if (!body)
        return;
    struct posting posting;
    struct error error;
    bool is_read = posting_read_request(&posting, body, os_wall_clock_ns() / NS_PER_MS, &error);
    if (posting.lacks_memory)
        http_reply_error(request, 500, NULL, "out of memory");
    else if (!is_read)
        http_reply_error(request, 400,
                         "send \"pnl\" and any of strategy, pnl_percent, symbol, entry_time, "
                         "exit_time and id; or {\"trades\": [...]}",
                         "%s", error.text);
    else if (is_done(request, book_post(book, &posting, &error), &error))
        acknowledge(request, &posting);
    posting_free(&posting);
}

static struct posted_trade with_names(const struct tracker *tracker, size_t index)
{
    const struct trade *trade = &tracker->trades.items[index];
    return (struct posted_trade){
        .strategy = intern_value(&tracker->strategies, trade->strategy),
        .id = "",
        .symbol =
            trade->symbol == INTERN_NONE ? "" : intern_value(&tracker->symbols, trade->symbol),
        .trade = *trade,
        .has_exit = true,
    };
}

/* The overall ones for no name. NULL if there is no such strategy. */
static const struct trade_metrics *metrics_of(const struct trade_score *score, const char *name)
{
    for (size_t i = 0; name && i < score->strategies.count; i++)
        if (strcmp(score->strategies.items[i].name, name) == 0)
            return &score->strategies.items[i];
    return name ? NULL : &score->overall;
}

static void write_curve(struct json *json, const struct trade_metrics *metrics)
{
    json_begin_array(json, "curve");
    for (size_t i = 0; metrics && i < metrics->curve.count; i++) {
        const struct trade_point *point = &metrics->curve.items[i];
        json_begin_object(json, NULL);
        json_integer(json, "trades", (int64_t)point->trades);
        json_text(json, "time",
                  point->time_ms == TRADE_NO_TIME ? NULL : spelling_of_time(point->time_ms).text);
        json_number(json, "pnl", point->pnl);
        json_number(json, "drawdown_pnl", point->drawdown_pnl);
        json_number(json, "return_percent", point->return_percent);
        json_number(json, "drawdown", point->drawdown);
        json_end_object(json);
    }
    json_end_array(json);
}

static void write_latest(struct json *json, const struct tracker *tracker, const char *name)
{
    uint32_t wanted = name ? intern_find(&tracker->strategies, name, strlen(name)) : INTERN_NONE;
    json_begin_array(json, "latest");
    for (size_t i = tracker->trades.count, written = 0; i-- && written < LATEST_TRADES;) {
        if (name && tracker->trades.items[i].strategy != wanted)
            continue;
        struct posted_trade posted = with_names(tracker, i);
        posted_trade_write(json, &posted);
        written++;
    }
    json_end_array(json);
}

static void get_trades(struct http_request *request, void *book)
{
    struct error error;
    if (!is_done(request, book_open(book, &error), &error))
        return;
    const char *name = http_query(request, "strategy");
    struct book_view view;
    book_begin_view(book, true, &view);
    struct json *json = view.score ? http_reply_json(request, 200) : NULL;
    if (json) {
        /* One curve is enough: those of a thousand strategies would take megabytes. */
        struct trade_score figures = *view.score;
        figures.settings.with_curves = false;
        json_begin_object(json, NULL);
        trades_write_json(json, &figures,
                          &(struct trade_origin){view.path, view.notes, view.note_count});
        write_curve(json, metrics_of(view.score, name));
        write_latest(json, view.tracker, name);
        json_end_object(json);
    }
    book_end_view(book);
}

struct download {
    struct book *book;
    size_t next, end;
    bool has_begun;
};

static void add_cell(struct buffer *out, const char *text, const char *after)
{
    buffer_add_text(out, text);
    buffer_add(out, after, 1);
}

/* A spreadsheet must not take a name for a formula. */
static void add_name(struct buffer *out, const char *name)
{
    buffer_add(out, "\"'", *name && strchr("=+-@", name[strspn(name, " ")]) ? 2 : 1);
    for (; *name; name++)
        buffer_add(out, *name == '"' ? "\"\"" : name, *name == '"' ? 2 : 1);
    buffer_add(out, "\",", 2);
}

static enum http_flow send_rows(void *context, struct buffer *out)
{
    struct download *download = context;
    if (!download->has_begun)
        add_cell(out, "strategy,symbol,pnl,pnl_percent,entry_time,exit_time", "\n");
    download->has_begun = true;
    struct book_view view;
    book_begin_view(download->book, false, &view);
    for (size_t rows = 0; rows < ROWS_AT_ONCE && download->next < download->end; rows++) {
        struct posted_trade posted = with_names(view.tracker, download->next++);
        add_name(out, posted.strategy);
        add_name(out, posted.symbol);
        add_cell(out, spelling_of_number(posted.trade.pnl).text, ",");
        add_cell(out, spelling_of_number(posted.trade.return_percent).text, ",");
        add_cell(out, spelling_of_time(posted.trade.entry_ms).text, ",");
        add_cell(out, spelling_of_time(posted.trade.exit_ms).text, "\n");
    }
    book_end_view(download->book);
    return out->failed ? HTTP_BROKEN : download->next < download->end ? HTTP_MORE : HTTP_DONE;
}

static void get_csv(struct http_request *request, void *book)
{
    struct error error;
    if (!is_done(request, book_open(book, &error), &error))
        return;
    struct download *download = malloc(sizeof *download);
    if (!download)
        return;
    struct book_view view;
    book_begin_view(book, false, &view);
    *download = (struct download){.book = book, .end = view.tracker->trades.count};
    book_end_view(book);
    http_add_header(request, "Content-Disposition", "attachment; filename=\"trades.csv\"");
    http_reply_stream(request, "text/csv; charset=utf-8",
                      &(struct http_stream){send_rows, free, download});
}

bool trade_routes_add(struct http_server *server, struct book *book)
{
    const struct http_route routes[] = {
        {"POST", "/api/v1/trades", post_trades, book, false},
        {"GET", "/api/v1/trades", get_trades, book, false},
        {"GET", "/api/v1/trades.csv", get_csv, book, false},
    };
    return http_add_routes(server, routes, COUNT_OF(routes));
}
