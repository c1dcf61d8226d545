/*
 * libinferspy: monitors this process or another, and reads recordings. docs/library.md is the
 * guide.
 *
 * Any thread may make any call, at the same time as others, until the object is destroyed. Text is
 * UTF-8. A number that could not be measured is NAN, never 0. A struct that begins with `size` only
 * ever grows at its end: set `size` to sizeof the struct, and leave the rest 0.
 */
#ifndef INFERSPY_H
#define INFERSPY_H

#include <stddef.h>
#include <stdint.h>

#if defined(__GNUC__) && !defined(_WIN32)
#define INFERSPY_API __attribute__((visibility("default")))
#else
#define INFERSPY_API
#endif

#ifdef __cplusplus
extern "C" {
#endif

typedef enum inferspy_result {
    INFERSPY_OK = 0,
    INFERSPY_ERROR_ARGUMENT = 1,
    INFERSPY_ERROR_STATE = 2,  /* not started, started already, or made before a fork */
    INFERSPY_ERROR_TARGET = 3, /* there is no such process, or it may not be read */
    INFERSPY_ERROR_FILE = 4,
    INFERSPY_ERROR_RESOURCES = 5 /* memory, threads or time ran out */
} inferspy_result;

/* Such as "0.1.0". */
INFERSPY_API const char *inferspy_version(void);
/* Why this thread's latest failed call failed. It lasts until its next one fails. */
INFERSPY_API const char *inferspy_last_error(void);
/* The timeline's clock. */
INFERSPY_API int64_t inferspy_now_ns(void);
/* Frees a report. Takes NULL. */
INFERSPY_API void inferspy_free(char *report);

/* Monitoring */

typedef struct inferspy_monitor inferspy_monitor;

typedef struct inferspy_options {
    size_t size;
    /* A pid in decimal, or the name or path of a program or script. NULL is this process. */
    const char *target;
    const char *gpu;          /* a backend, as for --gpu; NULL for the best */
    const char *hook_path;    /* the hook's file, if it is not where it was installed */
    uint64_t buffer_bytes;    /* of the recent past that is kept; 0 for 64 MiB */
    int32_t sampling_rate_hz; /* 1 to 1000; 0 for 100 */
    int32_t counters_only;    /* not 0: leaves ONNX Runtime untouched, and so sees no inferences */
} inferspy_options;

/* Of the target and its descendants. Rates and the latency are those of about the last second. */
typedef struct inferspy_metrics {
    size_t size;
    double elapsed_s;   /* from the start to these readings */
    double cpu_percent; /* 100 is one core */
    double rss_bytes, vms_bytes, threads, handles;
    double cpu_seconds, io_read_bytes, io_write_bytes; /* since the start */
    double inferences, failed_inferences;              /* since the start */
    double inferences_per_s, latency_p50_ms;
    double system_cpu_percent; /* 100 is every core */
    double system_memory_used_bytes, system_memory_total_bytes;
    /* Of the busiest GPU, whoever uses it. */
    double gpu_percent, gpu_memory_bytes, gpu_power_w, gpu_temperature_c;
    int32_t is_running, target_has_ended; /* 0 or 1; the first is of the monitor */
} inferspy_metrics;

/* Inferences are those of all models together; a report has each model's. */
typedef struct inferspy_statistics {
    size_t size;
    double from_s, duration_s; /* what is covered; from_s is 0 until the buffer is full */
    double cpu_seconds, cpu_percent_mean, cpu_percent_max;
    double rss_bytes_mean, rss_bytes_max;
    double inferences, failed_inferences;
    double latency_mean_ms, latency_p50_ms, latency_p95_ms, latency_p99_ms, latency_max_ms;
} inferspy_statistics;

/* `options` may be NULL, and is copied. Nothing is measured yet. */
INFERSPY_API inferspy_result inferspy_monitor_create(const inferspy_options *options,
                                                     inferspy_monitor **monitor);
/* Finds the target, and returns after its first sample. After a stop it begins a new recording. */
INFERSPY_API inferspy_result inferspy_monitor_start(inferspy_monitor *monitor);
/* The recording stays, to be read and saved. To stop a monitor that is not running is no error. */
INFERSPY_API inferspy_result inferspy_monitor_stop(inferspy_monitor *monitor);
/* Stops it first. No other call on it may be in progress. Takes NULL. */
INFERSPY_API void inferspy_monitor_destroy(inferspy_monitor *monitor);

/* Does not wait. The readings are up to 0.7 s old, or 0.1 s if it is called every second. */
INFERSPY_API inferspy_result inferspy_monitor_latest_metrics(inferspy_monitor *monitor,
                                                             inferspy_metrics *metrics);
/* Puts a span on the timeline, between two readings of inferspy_now_ns(). */
INFERSPY_API inferspy_result inferspy_monitor_mark(inferspy_monitor *monitor, const char *name,
                                                   int64_t start_ns, int64_t end_ns);

/* The next three cover what the buffer holds, up to the call. While the monitor runs, they wait
 * about 0.1 s for that. */
INFERSPY_API inferspy_result inferspy_monitor_statistics(inferspy_monitor *monitor,
                                                         inferspy_statistics *statistics);
/* The JSON of `inferspy report --json`. Pass it to inferspy_free(). */
INFERSPY_API inferspy_result inferspy_monitor_report(inferspy_monitor *monitor, char **json);
/* Writes an .ispy file that only its owner can read. */
INFERSPY_API inferspy_result inferspy_monitor_save(inferspy_monitor *monitor, const char *path,
                                                   int overwrite);

/* Reading recordings */

INFERSPY_API inferspy_result inferspy_recording_statistics(const char *path,
                                                           inferspy_statistics *statistics);
INFERSPY_API inferspy_result inferspy_recording_report(const char *path, char **json);

typedef struct inferspy_table inferspy_table;

/* One of its two arrays is NULL. The other has a value for each row: NAN or NULL for none. */
typedef struct inferspy_column {
    const char *name;
    size_t rows;
    const double *numbers;
    const char *const *texts;
} inferspy_column;

/* Reads one `kind` of record into memory: "samples", "inferences", "spans", "operators", "marks",
 * "stacks" or "notes". The range is in seconds from the start; a `to_s` of 0 is the end. */
INFERSPY_API inferspy_result inferspy_recording_read(const char *path, const char *kind,
                                                     double from_s, double to_s,
                                                     inferspy_table **table);
/* NULL past the last column, or for a name that it lacks. A column lasts as long as its table. */
INFERSPY_API const inferspy_column *inferspy_table_column_at(const inferspy_table *table,
                                                             size_t index);
INFERSPY_API const inferspy_column *inferspy_table_column(const inferspy_table *table,
                                                          const char *name);
/* Takes NULL. */
INFERSPY_API void inferspy_table_destroy(inferspy_table *table);

/* Scoring trading strategies. docs/trades.md has the formulas. */

typedef struct inferspy_tracker inferspy_tracker;

typedef struct inferspy_tracker_options {
    size_t size;
    double capital;           /* returns are profits on this; 0 for the trades' own returns */
    double periods_per_year;  /* trades in a year, to annualise the ratios; 0 for per trade */
    double risk_free_percent; /* for one trade, or for a year with periods_per_year */
} inferspy_tracker_options;

typedef struct inferspy_trade {
    size_t size;
    const char *strategy;         /* NULL for "default" */
    const char *symbol;           /* or NULL */
    double pnl;                   /* net of costs */
    double pnl_percent;           /* 5 is 5%. Set it to NAN if there is none: 0 is a return. */
    double entry_time, exit_time; /* seconds since 1970 in UTC; 0 or NAN for none */
} inferspy_trade;

typedef enum inferspy_benchmark_kind {
    INFERSPY_BENCHMARK_PRICES = 0,
    INFERSPY_BENCHMARK_PERCENT_RETURNS = 1
} inferspy_benchmark_kind;

typedef struct inferspy_figure {
    double value;
    const char *undefined; /* why the value is NAN, in text that lasts; else NULL */
} inferspy_figure;

/* max_drawdown, win_rate and alpha are fractions. Drawdowns and avg_loss are zero or negative. */
typedef struct inferspy_trade_metrics {
    size_t size;
    uint64_t trades, wins, losses;
    inferspy_figure total_pnl, total_return_percent, sharpe_ratio, sortino_ratio;
    inferspy_figure max_drawdown, max_drawdown_pnl, win_rate, avg_win, avg_loss, profit_factor;
    inferspy_figure benchmark_return_percent, excess_return_percent, alpha, beta;
} inferspy_trade_metrics;

/* `options` may be NULL, and is copied. */
INFERSPY_API inferspy_result inferspy_tracker_create(const inferspy_tracker_options *options,
                                                     inferspy_tracker **tracker);
/* No other call on it may be in progress. Takes NULL. */
INFERSPY_API void inferspy_tracker_destroy(inferspy_tracker *tracker);
/* Trades count by exit time; if one has none, in the order of these calls. */
INFERSPY_API inferspy_result inferspy_tracker_record_trade(inferspy_tracker *tracker,
                                                           const inferspy_trade *trade);
/* Copies the series, in place of any other; a `count` of 0 leaves none. `times` are seconds since
 * 1970. If NULL, give one return for each trade, or one more price than trades. */
INFERSPY_API inferspy_result inferspy_tracker_set_benchmark(inferspy_tracker *tracker,
                                                            inferspy_benchmark_kind kind,
                                                            const double *values,
                                                            const double *times, size_t count);
/* Of all trades if `strategy` is NULL. One with no trade yet has empty metrics. */
INFERSPY_API inferspy_result inferspy_tracker_metrics(inferspy_tracker *tracker,
                                                      const char *strategy,
                                                      inferspy_trade_metrics *metrics);
/* In the order of their first recorded trades; NULL past the last. It lasts as the tracker does. */
INFERSPY_API const char *inferspy_tracker_strategy_at(inferspy_tracker *tracker, size_t index);
/* The JSON of `inferspy trades --json`. Pass it to inferspy_free(). */
INFERSPY_API inferspy_result inferspy_tracker_report(inferspy_tracker *tracker, char **json);

#ifdef __cplusplus
}
#endif

#endif
