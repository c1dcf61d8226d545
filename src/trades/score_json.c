#include <math.h>

#include "trades/outputs.h"
#include "trades/wording.h"

static void write_time(struct json *json, const char *key, int64_t time_ms)
{
    json_text(json, key, time_ms == TRADE_NO_TIME ? NULL : trade_format_time(time_ms).text);
}

static void write_curve(struct json *json, const struct trade_metrics *metrics)
{
    static const char *const keys[] = {"trades",           "time_ms",        "pnl",
                                       "drawdown_pnl",     "return_percent", "drawdown",
                                       "benchmark_percent"};
    json_begin_object(json, "curve");
    for (size_t column = 0; column < COUNT_OF(keys); column++) {
        json_begin_array(json, keys[column]);
        for (size_t i = 0; i < metrics->curve.count; i++) {
            const struct trade_point *point = &metrics->curve.items[i];
            double time_ms = point->time_ms == TRADE_NO_TIME ? NAN : (double)point->time_ms;
            const double row[] = {
                (double)point->trades,
                time_ms,
                point->pnl,
                point->drawdown_pnl,
                point->return_percent,
                point->drawdown,
                point->benchmark_percent,
            };
            json_number(json, NULL, row[column]);
        }
        json_end_array(json);
    }
    json_end_object(json);
}

static void write_metrics(struct json *json, const char *key, const struct trade_score *score,
                          const struct trade_metrics *metrics)
{
    int shown = trade_metrics_shown(score);
    json_begin_object(json, key);
    json_integer(json, "trades", (int64_t)metrics->trades);
    json_integer(json, "wins", (int64_t)metrics->wins);
    json_integer(json, "losses", (int64_t)metrics->losses);
    for (int metric = 0; metric < shown; metric++)
        json_number(json, trade_metric_keys[metric], metrics->values[metric]);
    if (score->has_benchmark)
        json_integer(json, "paired_trades", (int64_t)metrics->paired);
    write_time(json, "first_time", metrics->first_ms);
    write_time(json, "last_time", metrics->last_ms);
    json_begin_object(json, "undefined");
    for (int metric = 0; metric < shown; metric++)
        if (metrics->reasons[metric])
            json_text(json, trade_metric_keys[metric], metrics->reasons[metric]);
    json_end_object(json);
    if (score->settings.with_curves)
        write_curve(json, metrics);
    json_end_object(json);
}

static void write_basis(struct json *json, const struct trade_score *score)
{
    const struct trade_settings *settings = &score->settings;
    bool is_annual = settings->periods_per_year > 0;
    json_begin_object(json, "basis");
    json_text(json, "ratios", is_annual ? "annualised" : "per trade");
    json_number(json, "periods_per_year", is_annual ? settings->periods_per_year : NAN);
    json_text(json, "returns", settings->capital > 0 ? "on capital" : "compounded");
    json_number(json, "capital", settings->capital > 0 ? settings->capital : NAN);
    json_number(json, "risk_free_percent", settings->risk_free_percent);
    json_text(json, "order", score->overall.is_by_time ? "exit time" : "as given");
    json_end_object(json);
}

void trades_write_json(struct json *json, const struct trade_score *score,
                       const struct trade_origin *origin)
{
    write_metrics(json, "overall", score, &score->overall);
    json_begin_object(json, "strategies");
    for (size_t i = 0; i < score->strategies.count; i++)
        write_metrics(json, score->strategies.items[i].name, score, &score->strategies.items[i]);
    json_end_object(json);
    write_basis(json, score);
    json_begin_array(json, "notes");
    for (size_t i = 0; i < origin->note_count; i++)
        json_text(json, NULL, origin->notes[i]);
    json_end_array(json);
}
