#include "monitor/schedule.h"

/* Buffers are drained at least this often, whatever the sampling rate. */
#define DRAIN_PERIOD_NS (100 * NS_PER_MS)

struct schedule schedule_from(int64_t start_ns, int64_t sample_period_ns)
{
    int64_t ticks_per_sample = (sample_period_ns + DRAIN_PERIOD_NS - 1) / DRAIN_PERIOD_NS;
    int64_t tick_period_ns = sample_period_ns / ticks_per_sample;
    return (struct schedule){.start_ns = start_ns,
                             .tick_period_ns = tick_period_ns,
                             .ticks_per_sample = ticks_per_sample,
                             .ticks_per_drain = DRAIN_PERIOD_NS / tick_period_ns};
}

void schedule_change(struct schedule *schedule, int64_t now_ns, int64_t sample_period_ns)
{
    struct schedule changed = schedule_from(now_ns, sample_period_ns);
    schedule_tick(&changed, now_ns);
    changed.samples = schedule->samples;
    changed.late_samples = schedule->late_samples;
    *schedule = changed;
}

int64_t schedule_wake_ns(const struct schedule *schedule)
{
    return schedule->start_ns + schedule->next_tick * schedule->tick_period_ns;
}

static int64_t next_multiple(int64_t after, int64_t step)
{
    return (after / step + 1) * step;
}

struct tick schedule_tick(struct schedule *schedule, int64_t now_ns)
{
    int64_t elapsed_ns = now_ns - schedule->start_ns;
    /* A timer may fire a moment early. */
    int64_t index = max_i64(schedule->next_tick, elapsed_ns / schedule->tick_period_ns);
    struct tick tick = {.now_ns = now_ns,
                        .sample = index >= schedule->next_sample,
                        .drain = index >= schedule->next_drain};
    schedule->next_tick = index + 1;
    if (tick.drain)
        schedule->next_drain = next_multiple(index, schedule->ticks_per_drain);
    if (tick.sample) {
        int64_t period_ns = schedule->ticks_per_sample * schedule->tick_period_ns;
        int64_t delay_ns = elapsed_ns - schedule->next_sample * schedule->tick_period_ns;
        schedule->late_samples += (max_i64(0, delay_ns) + period_ns / 2) / period_ns;
        schedule->samples++;
        schedule->next_sample = next_multiple(index, schedule->ticks_per_sample);
    }
    return tick;
}
