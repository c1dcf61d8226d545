#include "sources/source.h"

/* Ticks jitter by less than this, and come no closer than twice this. */
#define TICK_JITTER_NS (500 * NS_PER_US)

struct lane lane_every(const struct source_context *context, int64_t wanted_ns)
{
    int64_t period_ns = context->sample_period_ns;
    int64_t samples = max_i64(1, (wanted_ns + period_ns / 2) / period_ns);
    return (struct lane){.period_ns = samples * period_ns,
                         .context = context,
                         .wanted_ns = wanted_ns,
                         .sample_period_ns = period_ns};
}

bool lane_is_due(struct lane *lane, const struct tick *tick)
{
    bool repaces = lane->context && lane->context->sample_period_ns != lane->sample_period_ns;
    if (repaces && tick->sample && !tick->still)
        *lane = lane_every(lane->context, lane->wanted_ns);
    lane->was_repaced = repaces;
    if (!tick->last &&
        (!tick->sample || tick->still || tick->now_ns + TICK_JITTER_NS < lane->due_ns))
        return false;
    /* Keeping the phase makes lanes fall due together, so that they share warm caches. */
    int64_t from_ns = lane->due_ns ? lane->due_ns : tick->now_ns;
    int64_t missed = max_i64(0, tick->now_ns - from_ns) / lane->period_ns;
    lane->due_ns = from_ns + (missed + 1) * lane->period_ns;
    return true;
}
