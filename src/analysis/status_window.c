#include "analysis/status_window.h"

#include <math.h>

#define STATUS_WINDOW_NS (900 * NS_PER_MS)

void status_window_advance(struct status_window *window, const struct summary *summary,
                           struct analysis_status *now)
{
    const struct range *range = &summary->range;
    const struct measure *cpu = &summary->target[METRIC_CPU_TIME];
    const struct measure *rss = &summary->target[METRIC_RSS];

    now->elapsed_ns = max_i64(range->end_ns - range->origin_ns, 0);
    now->rss_bytes = rss->known ? (int64_t)fmin(rss->last, 0x1p62) : UNKNOWN;
    int64_t window_ns = now->elapsed_ns - window->start_ns;
    if (window_ns >= STATUS_WINDOW_NS || (window_ns > 0 && !window->was_filled)) {
        double covered_ns = cpu->covered_ns - window->cpu_covered_ns;
        now->cpu_percent =
            covered_ns > 0 ? 100 * (cpu->total - window->cpu_ns) / covered_ns : UNKNOWN;
        now->inferences_per_s =
            (double)(now->inferences - window->inferences) * NS_PER_S / (double)window_ns;
        now->latency_p50_ms = window->latency_ns.count
                                  ? histogram_percentile(&window->latency_ns, 50) / NS_PER_MS
                                  : UNKNOWN;
    }
    if (window_ns >= STATUS_WINDOW_NS) {
        histogram_free(&window->latency_ns);
        *window = (struct status_window){
            .start_ns = now->elapsed_ns,
            .inferences = now->inferences,
            .cpu_ns = cpu->total,
            .cpu_covered_ns = cpu->covered_ns,
            .was_filled = true,
        };
    }
}
