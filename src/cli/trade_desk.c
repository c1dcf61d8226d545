#include "cli/trade_desk.h"

#include "cli/cli.h"
#include "server/trades/gauges.h"
#include "server/trades/routes.h"

static void announce(struct book *book)
{
    struct book_view view;
    book_begin_view(book, false, &view);
    size_t count = view.tracker->trades.count;
    if (count)
        cli_say("Read %zu trade%s from %s.", count, count == 1 ? "" : "s", view.path);
    for (size_t i = 0; i < view.note_count; i++)
        cli_say("%s", view.notes[i]);
    book_end_view(book);
}

struct book *trade_desk_open(const char *typed_path, const struct config *config,
                             struct server *server, struct metrics *metrics, struct error *error)
{
    const struct config_trades *trades = &config->trades;
    const char *path = typed_path ? typed_path : trades->file;
    const struct trade_settings settings = {.capital = trades->capital,
                                            .periods_per_year = trades->periods_per_year,
                                            .risk_free_percent = trades->risk_free_percent};
    struct book *book = book_create(path, &settings);
    if (!book || !trade_routes_add(server_http(server), book)) {
        error_no_memory(error);
        book_destroy(book);
        return NULL;
    }
    if (book_open(book, error) == BOOK_DONE) {
        announce(book);
    } else if (!path) {
        cli_say("No trades can be taken for now: %s. --trades-file names another file.",
                error->text);
    } else {
        book_destroy(book);
        return NULL;
    }
    if (trades->prometheus || !config_line(config, &trades->prometheus))
        metrics_add_writer(metrics, trade_gauges_write, book);
    return book;
}
