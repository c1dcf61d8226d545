#include "trades/chart.h"

#include <math.h>

#include "base/units.h"
#include "trades/wording.h"

/* The drawing is this many units each way, and is stretched to fit. Labels are the page's text. */
#define UNITS 10000
#define X_LABELS 4
/* Over less than this, dates alone would repeat. */
#define SHORT_SPAN_MS (4 * 86400000.0)

struct chart {
    FILE *stream;
    const struct trade_metrics *metrics;
    enum chart_kind kind;
    double capital;
    bool has_benchmark, is_over_time;
    double left, right, bottom, top, step;
};

static double x_of(const struct chart *chart, const struct trade_point *point)
{
    return chart->is_over_time ? (double)point->time_ms : (double)point->trades;
}

static double y_of(const struct chart *chart, const struct trade_point *point, bool of_benchmark)
{
    switch (chart->kind) {
    case CHART_RETURN:
        return of_benchmark ? point->benchmark_percent : point->return_percent;
    case CHART_BALANCE:
        return chart->capital +
               (of_benchmark ? chart->capital * point->benchmark_percent / 100 : point->pnl);
    case CHART_DRAWDOWN:
        return 100 * point->drawdown;
    default:
        return point->drawdown_pnl;
    }
}

static bool is_drawdown(const struct chart *chart)
{
    return chart->kind == CHART_DRAWDOWN || chart->kind == CHART_DRAWDOWN_PNL;
}

/* A compounded return may have overflowed. */
static double bounded(double y)
{
    return fmax(-1e300, fmin(y, 1e300));
}

static void fit_scale(struct chart *chart)
{
    const struct trade_point *points = chart->metrics->curve.items;
    double low = y_of(chart, points, false), high = low;
    for (size_t i = 0; i < chart->metrics->curve.count; i++) {
        for (int line = 0; line <= chart->has_benchmark; line++) {
            low = fmin(low, bounded(y_of(chart, &points[i], line)));
            high = fmax(high, bounded(y_of(chart, &points[i], line)));
        }
    }
    if (high - low <= 1e-9 * fmax(1, fabs(high))) {
        double margin = fmax(1, fabs(high) / 100);
        low -= margin;
        high += is_drawdown(chart) ? 0 : margin;
    }
    double rough = (high - low) / (is_drawdown(chart) ? 3 : 5), ten = pow(10, floor(log10(rough)));
    chart->step = ten * (rough <= ten ? 1 : rough <= 2 * ten ? 2 : rough <= 5 * ten ? 5 : 10);
    chart->bottom = floor(low / chart->step) * chart->step;
    chart->top = ceil(high / chart->step) * chart->step;
    chart->left = x_of(chart, points);
    chart->right = x_of(chart, &points[chart->metrics->curve.count - 1]);
}

static long depth_of(const struct chart *chart, double y)
{
    return lround(UNITS * (chart->top - bounded(y)) / (chart->top - chart->bottom));
}

/* Steps, since nothing is known of a trade until it closes. */
static void write_path(const struct chart *chart, const char *style, bool of_benchmark,
                       bool is_area)
{
    const struct trade_point *points = chart->metrics->curve.items;
    long start = depth_of(chart, y_of(chart, points, of_benchmark));
    fprintf(chart->stream, "<path class=\"%s\" d=\"M0 %ld", style, start);
    for (size_t i = 1; i < chart->metrics->curve.count; i++) {
        double across = (x_of(chart, &points[i]) - chart->left) / (chart->right - chart->left);
        bool is_step = !of_benchmark && points[i].trades == points[i - 1].trades + 1;
        fprintf(chart->stream, is_step ? "H%ldV%ld" : "L%ld %ld", lround(UNITS * across),
                depth_of(chart, y_of(chart, &points[i], of_benchmark)));
    }
    if (is_area)
        fprintf(chart->stream, "V%ldZ", start);
    fputs("\"/>", chart->stream);
}

static void write_y_labels(const struct chart *chart)
{
    const char *unit = chart->kind == CHART_RETURN || chart->kind == CHART_DRAWDOWN ? "%" : "";
    int decimals = (int)fmax(0, ceil(-log10(chart->step) - 1e-9));
    for (long i = lround((chart->top - chart->bottom) / chart->step); i >= 0; i--) {
        double y = (round(chart->bottom / chart->step) + (double)i) * chart->step;
        fprintf(chart->stream, "<div class=\"rule\" style=\"top:%ld%%\"><span>%s</span></div>",
                depth_of(chart, y) * 100 / UNITS, trade_format_fixed(y, decimals, unit).text);
    }
}

static void write_x_labels(const struct chart *chart)
{
    double span = chart->right - chart->left;
    fputs("<div class=\"axis\">", chart->stream);
    for (int i = 0; chart->is_over_time && i < X_LABELS; i++) {
        struct trade_figure time =
            trade_format_time((int64_t)(chart->left + span * i / (X_LABELS - 1)));
        fprintf(chart->stream, "<span>%.10s %.*s</span>", time.text, span < SHORT_SPAN_MS ? 5 : 0,
                time.text + 11);
    }
    if (!chart->is_over_time)
        fprintf(chart->stream, "<span>start</span><span>trade %s</span>", format_count(span).text);
    fputs("</div>", chart->stream);
}

void trade_chart_write(FILE *stream, const struct trade_metrics *metrics, enum chart_kind kind,
                       double capital)
{
    static const char *const titles[] = {
        [CHART_RETURN] = "Equity: compounded return",
        [CHART_BALANCE] = "Equity: cumulative profit",
        [CHART_DRAWDOWN] = "Drawdown",
        [CHART_DRAWDOWN_PNL] = "Drawdown amount",
    };
    const char *title = kind == CHART_BALANCE && capital > 0 ? "Equity" : titles[kind];
    const struct trade_point *points = metrics->curve.items;
    struct chart chart = {
        .stream = stream,
        .metrics = metrics,
        .kind = kind,
        .capital = capital,
        .has_benchmark = !metrics->reasons[TRADE_BENCHMARK_RETURN_PERCENT] &&
                         (kind == CHART_RETURN || (kind == CHART_BALANCE && capital > 0)),
        .is_over_time =
            metrics->is_by_time && points[metrics->curve.count - 1].time_ms > points[0].time_ms,
    };
    fit_scale(&chart);
    fprintf(stream, "<figure class=\"%s\"><figcaption>%s%s</figcaption><div class=\"plot\">",
            is_drawdown(&chart) ? "drawdown" : "equity", title,
            chart.has_benchmark ? "<span class=\"key\">benchmark</span>" : "");
    write_y_labels(&chart);
    fprintf(stream,
            "<svg viewBox=\"0 0 %d %d\" preserveAspectRatio=\"none\" role=\"img\" "
            "aria-label=\"%s\">",
            UNITS, UNITS, title);
    write_path(&chart, "area", false, true);
    if (chart.has_benchmark)
        write_path(&chart, "benchmark", true, false);
    write_path(&chart, "line", false, false);
    fputs("</svg></div>", stream);
    write_x_labels(&chart);
    fputs("</figure>\n", stream);
}
