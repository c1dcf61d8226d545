/*
 * Three things keep the rate from swinging. Nothing changes between the bounds. A step aims at
 * their middle as if all of the cost came from sampling, so a climb cannot itself cross the high
 * one. And where the load undoes a climb, the next one waits twice as long.
 */
#include "monitor/adaptive.h"

#define WINDOW_NS NS_PER_S
/* One dear window is a page load or a scrape. */
#define WINDOWS_TO_DROP 2
#define LEAST_PATIENCE 5
#define MOST_PATIENCE 1800
#define STEEPEST_DROP 0.25
#define STEEPEST_CLIMB 2.0
/* A drop this soon after a climb undoes it, and a rate that holds this long has settled. */
#define SETTLING_NS (600 * NS_PER_S)

struct adaptive adaptive_from(struct adaptive_bounds bounds, int wanted_hz)
{
    bounds.min_hz = (int)min_i64(max_i64(1, bounds.min_hz), wanted_hz);
    return (struct adaptive){
        .bounds = bounds, .wanted_hz = wanted_hz, .hz = wanted_hz, .patience = LEAST_PATIENCE};
}

bool adaptive_is_due(const struct adaptive *adaptive, int64_t now_ns)
{
    return adaptive->bounds.high_percent > 0 &&
           (!adaptive->window_ns || now_ns - adaptive->window_ns >= WINDOW_NS);
}

static void extend_streak(struct adaptive *adaptive, double percent)
{
    int side = (percent > adaptive->bounds.high_percent) - (percent < adaptive->bounds.low_percent);
    if (side * adaptive->streak <= 0) {
        adaptive->streak = 0;
        adaptive->least_percent = adaptive->most_percent = percent;
    }
    adaptive->streak += side;
    if (percent < adaptive->least_percent)
        adaptive->least_percent = percent;
    if (percent > adaptive->most_percent)
        adaptive->most_percent = percent;
}

static double aim(const struct adaptive *adaptive)
{
    return (adaptive->bounds.high_percent + adaptive->bounds.low_percent) / 2;
}

static int lower_rate(const struct adaptive *adaptive)
{
    double factor = aim(adaptive) / adaptive->least_percent;
    double hz = adaptive->hz * (factor < STEEPEST_DROP ? STEEPEST_DROP : factor);
    return (int)max_i64((int64_t)hz, adaptive->bounds.min_hz);
}

static int higher_rate(const struct adaptive *adaptive)
{
    double cost = adaptive->most_percent;
    double factor = cost * STEEPEST_CLIMB <= aim(adaptive) ? STEEPEST_CLIMB : aim(adaptive) / cost;
    int hz = (int)(adaptive->hz * factor);
    /* At a few samples a second, rounding would hold it down for good. */
    if (hz == adaptive->hz && cost * (hz + 1) <= adaptive->bounds.high_percent * hz)
        hz++;
    return (int)min_i64(hz, adaptive->wanted_hz);
}

static void learn_from_drop(struct adaptive *adaptive, int64_t now_ns)
{
    if (adaptive->climbed_ns && now_ns - adaptive->climbed_ns < SETTLING_NS)
        adaptive->patience = (int)min_i64(2 * (int64_t)adaptive->patience, MOST_PATIENCE);
    else if (adaptive->climbed_ns)
        adaptive->patience = LEAST_PATIENCE;
    adaptive->climbed_ns = 0;
}

bool adaptive_observe(struct adaptive *adaptive, int64_t now_ns, int64_t cpu_ns)
{
    if (cpu_ns == UNKNOWN || !adaptive_is_due(adaptive, now_ns))
        return false;
    if (adaptive->window_ns)
        extend_streak(adaptive, 100.0 * (double)(cpu_ns - adaptive->window_cpu_ns) /
                                    (double)(now_ns - adaptive->window_ns));
    adaptive->window_ns = now_ns;
    adaptive->window_cpu_ns = cpu_ns;

    bool drops = adaptive->streak >= WINDOWS_TO_DROP;
    if (!drops && -adaptive->streak < adaptive->patience)
        return false;
    adaptive->streak = 0;
    int hz = drops ? lower_rate(adaptive) : higher_rate(adaptive);
    if (hz == adaptive->hz)
        return false;
    if (drops)
        learn_from_drop(adaptive, now_ns);
    else
        adaptive->climbed_ns = now_ns;
    adaptive->percent = drops ? adaptive->least_percent : adaptive->most_percent;
    adaptive->hz = hz;
    return true;
}
