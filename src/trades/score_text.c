#include <string.h>

#include "base/display.h"
#include "base/units.h"
#include "os/file.h"
#include "trades/outputs.h"
#include "trades/wording.h"

#define NAME_COLUMNS_MAX 40
#define GUTTER 2
/* Wide enough that a file or a pipe gets one line for each strategy. */
#define UNBOUNDED_COLUMNS 1000
/* The count of trades goes before the metrics. */
#define COUNT_COLUMN (-1)

struct table {
    FILE *stream;
    const struct trade_score *score;
    size_t rows;
    int name_columns;
};

/* The last row is the overall one. */
static const struct trade_metrics *row_at(const struct table *table, size_t row)
{
    const struct trade_score *score = table->score;
    return row < score->strategies.count ? &score->strategies.items[row] : &score->overall;
}

static const char *label_of(int column)
{
    return column == COUNT_COLUMN ? "Trades" : trade_metric_labels[column];
}

static struct trade_figure cell_of(const struct trade_metrics *metrics, int column)
{
    if (column != COUNT_COLUMN)
        return trade_format_metric(metrics, column);
    struct trade_figure figure;
    snprintf(figure.text, sizeof figure.text, "%s", format_count((double)metrics->trades).text);
    return figure;
}

static int width_of(const struct table *table, int column)
{
    size_t width = strlen(label_of(column));
    for (size_t row = 0; row < table->rows; row++) {
        size_t own = strlen(cell_of(row_at(table, row), column).text);
        width = own > width ? own : width;
    }
    return (int)width + GUTTER;
}

struct shown_name {
    char text[1024];
};

static struct shown_name name_of(const struct trade_metrics *metrics)
{
    struct shown_name name;
    display_text(name.text, sizeof name.text - sizeof "...",
                 metrics->name ? metrics->name : "Overall");
    if (display_width(name.text) > NAME_COLUMNS_MAX)
        memcpy(name.text + display_fit(name.text, NAME_COLUMNS_MAX - 3), "...", sizeof "...");
    return name;
}

static void write_columns(const struct table *table, int first, int end, const int *widths)
{
    fprintf(table->stream, "\n%-*s", table->name_columns, "Strategy");
    for (int column = first; column < end; column++)
        fprintf(table->stream, "%*s", widths[column - first], label_of(column));
    for (size_t row = 0; row < table->rows; row++) {
        const struct trade_metrics *metrics = row_at(table, row);
        struct shown_name name = name_of(metrics);
        fprintf(table->stream, "\n%s%*s", name.text, table->name_columns - display_width(name.text),
                "");
        for (int column = first; column < end; column++)
            fprintf(table->stream, "%*s", widths[column - first], cell_of(metrics, column).text);
    }
    fputc('\n', table->stream);
}

/* What does not fit beside the names goes into another table below. */
static void write_table(FILE *stream, const struct trade_score *score)
{
    struct table table = {stream, score, score->strategies.count + 1, (int)strlen("Strategy")};
    for (size_t row = 0; row < table.rows; row++)
        table.name_columns =
            (int)max_i64(table.name_columns, display_width(name_of(row_at(&table, row)).text));
    int terminal = os_terminal_columns(stream), shown = trade_metrics_shown(score);
    for (int first = COUNT_COLUMN, end; first < shown; first = end) {
        int widths[TRADE_METRICS + 1];
        int room = (terminal ? terminal : UNBOUNDED_COLUMNS) - table.name_columns;
        for (end = first; end < shown; end++) {
            widths[end - first] = width_of(&table, end);
            room -= widths[end - first];
            if (end > first && (room < 0 || end == TRADE_BENCHMARK_RETURN_PERCENT))
                break;
        }
        write_columns(&table, first, end, widths);
    }
}

static void write_line(void *stream, const char *text)
{
    char shown[8192];
    display_text(shown, sizeof shown, text);
    fprintf(stream, "%s\n", shown);
}

void trades_write_text(FILE *stream, const struct trade_score *score,
                       const struct trade_origin *origin)
{
    const struct trade_metrics *overall = &score->overall;
    if (origin->name) {
        char shown[4096];
        display_text(shown, sizeof shown, origin->name);
        fprintf(stream, "%s: ", shown);
    }
    fprintf(stream, "%s\n", trade_format_extent(overall).text);
    if (overall->trades) {
        write_table(stream, score);
        fputc('\n', stream);
        struct trade_basis basis = trade_basis_of(score);
        for (size_t i = 0; i < basis.count; i++)
            write_line(stream, basis.sentences[i]);
        trade_explain_gaps(score, write_line, stream);
    }
    for (size_t i = 0; i < origin->note_count; i++)
        write_line(stream, origin->notes[i]);
}
