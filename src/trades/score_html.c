#include "base/display.h"
#include "base/units.h"
#include "trades/chart.h"
#include "trades/outputs.h"
#include "trades/wording.h"

#define MOST_CHARTED_STRATEGIES 50

static const char head[] =
    "<!doctype html>\n<html lang=\"en\"><meta charset=\"utf-8\">\n"
    "<meta name=\"viewport\" content=\"width=device-width,initial-scale=1\">\n"
    "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
    "style-src 'unsafe-inline'\">\n"
    "<style>\n"
    ":root{color-scheme:light dark;--page:#f4f5f8;--surface:#fff;--border:#dfe2e9;--grid:#edeff3;"
    "--text:#171b26;--muted:#5d6577;--accent:#4050e0;--danger:#cf2b3a}\n"
    "@media(prefers-color-scheme:dark){:root{--page:#0d1017;--surface:#151923;--border:#283040;"
    "--grid:#1e2431;--text:#e7eaf2;--muted:#98a1b5;--accent:#8b97ff;--danger:#ff7b86}}\n"
    "body{max-width:1180px;margin:0 auto;padding:24px;background:var(--page);color:var(--text);"
    "font:14px/1.5 Inter,'Segoe UI',system-ui,sans-serif;font-variant-numeric:tabular-nums}\n"
    "h1{margin:0;font-size:22px}h2{margin:0 0 8px;font-size:16px}h1,h2,li{overflow-wrap:anywhere}\n"
    "p,dt,figcaption,thead,.rule,.axis{color:var(--muted)}p{margin:0 0 16px}\n"
    "section,dl div{background:var(--surface);border:1px solid var(--border);border-radius:10px}\n"
    "section{margin:14px 0;padding:16px 20px}ul{margin:0;padding-left:18px}\n"
    "dl{display:grid;grid-template-columns:repeat(auto-fit,minmax(150px,1fr));gap:14px;margin:0}\n"
    "dl div{padding:12px 16px}dd{margin:0;font-size:21px;font-weight:600}\n"
    ".scroll{overflow-x:auto}table{width:100%;border-collapse:collapse;font-size:13px}\n"
    "th,td{padding:6px 8px;text-align:right}td{white-space:nowrap}th{font-weight:500}\n"
    "th:first-child{min-width:90px;padding-left:0;text-align:left;overflow-wrap:anywhere}\n"
    "tbody tr,tfoot tr{border-top:1px solid var(--border)}tfoot td,tfoot th{font-weight:600}\n"
    ".loss{color:var(--danger)}[title]{cursor:help}\n"
    ".pair{display:grid;grid-template-columns:repeat(auto-fit,minmax(min(420px,100%),1fr));"
    "gap:0 28px}\n"
    "figure{margin:6px 0 14px;break-inside:avoid}.equity{color:var(--accent)}"
    ".drawdown{color:var(--danger)}\n"
    ".plot{position:relative;height:230px;margin:16px 0 6px 76px}"
    ".drawdown .plot,.pair .plot{height:120px}\n"
    ".rule{position:absolute;width:100%;border-top:1px solid var(--grid);font-size:12px}\n"
    ".rule span{position:absolute;right:100%;top:-10px;padding-right:8px;white-space:nowrap}\n"
    ".axis{display:flex;justify-content:space-between;gap:8px;margin-left:76px;font-size:12px}\n"
    "svg{position:absolute;width:100%;height:100%;overflow:visible}\n"
    "path{fill:none;stroke-width:1.6;stroke-linejoin:round;vector-effect:non-scaling-stroke}\n"
    ".area{fill:currentColor;opacity:.11}.line{stroke:currentColor}\n"
    ".benchmark{stroke:var(--muted);stroke-dasharray:5 4}.key{float:right}\n"
    ".key:before{content:'';display:inline-block;width:24px;margin:0 6px 4px;"
    "border-top:2px dashed}\n"
    "</style>\n";

static void write_text(FILE *stream, const char *text)
{
    char shown[8192];
    display_text(shown, sizeof shown, text);
    for (const char *at = shown; *at; at++) {
        if (*at == '<' || *at == '>' || *at == '&' || *at == '"')
            fprintf(stream, "&#%d;", *at);
        else
            fputc(*at, stream);
    }
}

static void write_element(FILE *stream, const char *tag, const char *text)
{
    fprintf(stream, "<%s>", tag);
    write_text(stream, text);
    fprintf(stream, "</%s>", tag);
}

static void write_item(void *stream, const char *sentence)
{
    write_element(stream, "li", sentence);
}

static void write_figure(FILE *stream, const char *tag, const struct trade_metrics *metrics,
                         int metric)
{
    /* These three are never above zero, so red would say nothing. */
    bool is_signed = metric != TRADE_AVG_LOSS && metric != TRADE_MAX_DRAWDOWN &&
                     metric != TRADE_MAX_DRAWDOWN_PNL;
    fprintf(stream, "<%s", tag);
    if (metrics->reasons[metric]) {
        fputs(" title=\"Undefined: ", stream);
        write_text(stream, metrics->reasons[metric]);
        fputc('"', stream);
    } else if (is_signed && metric != TRADE_BETA && metrics->values[metric] < 0) {
        fputs(" class=\"loss\"", stream);
    }
    fprintf(stream, ">%s</%s>", trade_format_metric(metrics, metric).text, tag);
}

static void write_headline(FILE *stream, const struct trade_score *score)
{
    const struct trade_metrics *overall = &score->overall;
    const int metrics[] = {
        TRADE_TOTAL_PNL,
        TRADE_TOTAL_RETURN_PERCENT,
        overall->reasons[TRADE_MAX_DRAWDOWN] ? TRADE_MAX_DRAWDOWN_PNL : TRADE_MAX_DRAWDOWN,
        TRADE_SHARPE_RATIO,
        TRADE_WIN_RATE,
        TRADE_PROFIT_FACTOR,
    };
    const char *period = score->settings.periods_per_year > 0 ? ", annualised" : ", per trade";
    fputs("<dl>", stream);
    for (size_t i = 0; i < COUNT_OF(metrics); i++) {
        fprintf(stream, "<div><dt>%s%s</dt>", trade_metric_labels[metrics[i]],
                metrics[i] == TRADE_SHARPE_RATIO ? period : "");
        write_figure(stream, "dd", overall, metrics[i]);
        fputs("</div>", stream);
    }
    fputs("</dl>\n", stream);
}

static void write_row(FILE *stream, const struct trade_metrics *metrics, int first, int end)
{
    fputs("<tr>", stream);
    write_element(stream, "th", metrics->name ? metrics->name : "Overall");
    fprintf(stream, "<td>%s</td>", format_count((double)metrics->trades).text);
    for (int metric = first; metric < end; metric++)
        write_figure(stream, "td", metrics, metric);
    fputs("</tr>\n", stream);
}

static void write_table(FILE *stream, const char *title, const struct trade_score *score, int first,
                        int end)
{
    fprintf(stream,
            "<section><h2>%s</h2><div class=\"scroll\"><table><thead><tr><th>Strategy</th>"
            "<th>Trades</th>",
            title);
    for (int metric = first; metric < end; metric++)
        write_element(stream, "th", trade_metric_labels[metric]);
    fputs("</tr></thead>\n<tbody>", stream);
    for (size_t i = 0; i < score->strategies.count; i++)
        write_row(stream, &score->strategies.items[i], first, end);
    fputs("</tbody><tfoot>", stream);
    write_row(stream, &score->overall, first, end);
    fputs("</tfoot></table></div></section>\n", stream);
}

/* A strategy gets two small charts, side by side. */
static void write_curves(FILE *stream, const struct trade_metrics *metrics, double capital)
{
    bool has_returns = !metrics->reasons[TRADE_MAX_DRAWDOWN];
    bool is_compounded = has_returns && capital <= 0;
    fputs("<section>", stream);
    write_element(stream, "h2", metrics->name ? metrics->name : "Overall");
    fputs(metrics->name ? "<div class=\"pair\">" : "<div>", stream);
    trade_chart_write(stream, metrics, is_compounded ? CHART_RETURN : CHART_BALANCE, capital);
    trade_chart_write(stream, metrics, has_returns ? CHART_DRAWDOWN : CHART_DRAWDOWN_PNL, capital);
    fputs("</div>", stream);
    if (is_compounded && !metrics->name) {
        fputs("<div class=\"pair\">", stream);
        trade_chart_write(stream, metrics, CHART_BALANCE, 0);
        trade_chart_write(stream, metrics, CHART_DRAWDOWN_PNL, 0);
        fputs("</div>", stream);
    }
    fputs("</section>\n", stream);
}

static void write_notes(FILE *stream, const struct trade_score *score,
                        const struct trade_origin *origin)
{
    struct trade_basis basis = trade_basis_of(score);
    if (!basis.count && !origin->note_count)
        return;
    fputs("<section><h2>Notes</h2><ul>", stream);
    for (size_t i = 0; i < basis.count; i++)
        write_item(stream, basis.sentences[i]);
    if (score->overall.trades)
        trade_explain_gaps(score, write_item, stream);
    for (size_t i = 0; i < origin->note_count; i++)
        write_item(stream, origin->notes[i]);
    if (score->strategies.count > MOST_CHARTED_STRATEGIES)
        fprintf(stream, "<li>Only the first %d strategies have curves of their own.</li>",
                MOST_CHARTED_STRATEGIES);
    fputs("</ul></section>\n", stream);
}

void trades_write_html(FILE *stream, const struct trade_score *score,
                       const struct trade_origin *origin)
{
    const char *title = origin->name ? origin->name : "Trades";
    size_t strategies = score->strategies.count;
    fputs(head, stream);
    write_element(stream, "title", title);
    write_element(stream, "h1", title);
    write_element(stream, "p", trade_format_extent(&score->overall).text);
    if (score->overall.trades) {
        write_headline(stream, score);
        write_curves(stream, &score->overall, score->settings.capital);
        write_table(stream, "By strategy", score, 0, TRADE_BENCHMARK_RETURN_PERCENT);
        if (score->has_benchmark)
            write_table(stream, "Against the benchmark", score, TRADE_BENCHMARK_RETURN_PERCENT,
                        TRADE_METRICS);
    }
    write_notes(stream, score, origin);
    for (size_t i = 0; strategies > 1 && i < strategies && i < MOST_CHARTED_STRATEGIES; i++)
        write_curves(stream, &score->strategies.items[i], score->settings.capital);
    fputs("</html>\n", stream);
}
