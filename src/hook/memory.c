#include "hook/memory.h"

#include <string.h>

#include "hook/platform.h"
#include "hook/reporter.h"

/* Each budget is this small a part of the time, and may be drawn on this far ahead. */
#define BUDGET_DIVISOR 1000
#define CREDIT_NS (10 * NS_PER_S)
/* A heap of very many free pieces takes long to add up, and is not read again. */
#define SLOWEST_READING_NS (2 * NS_PER_MS)
/* Readings between runs thin out as the process ages. */
#define SHORTEST_PERIOD_NS (50 * NS_PER_MS)
#define LONGEST_PERIOD_NS NS_PER_S
#define PERIODS_IN_AGE 32
/* The runtime sizes its arena at a shape's first run, and plans one block for it at the second. */
#define RUNS_THAT_ALLOCATE 2
#define COUNT_MASK UINT32_C(3)

static _Atomic int64_t creations_paid_ns, runs_paid_ns, next_reading_ns;
static _Atomic bool has_stopped;
static _Atomic int64_t latest_cost_ns, previous_cost_ns;

static bool report(enum memory_moment moment, uint64_t key, uint64_t session)
{
    if (has_stopped || !reporter_channel())
        return false;
    int64_t before_ns = platform_thread_cpu_ns(0), start_ns = platform_clock_ns();
    int64_t bytes = platform_allocated_bytes(), end_ns = platform_clock_ns();
    /* Either clock may overstate it: one counts waiting, and the other can move in steps. */
    int64_t cost_ns = end_ns - start_ns;
    if (before_ns != UNKNOWN)
        cost_ns = min_i64(cost_ns, platform_thread_cpu_ns(0) - before_ns);
    /* One dear reading may be bad luck, so it takes two in a row to slow the pace or to stop. */
    latest_cost_ns = min_i64(cost_ns, atomic_exchange(&previous_cost_ns, cost_ns));
    if (bytes == UNKNOWN || latest_cost_ns > SLOWEST_READING_NS) {
        has_stopped = true;
        moment = bytes == UNKNOWN ? MEMORY_UNREADABLE : MEMORY_TOO_SLOW;
    }
    struct memory_event fixed = {
        .event = {.kind = EVENT_MEMORY, .time_ns = end_ns, .key = key},
        .session = session,
        .bytes = bytes,
        .moment = moment,
    };
    /* It is the first to give way when the channel fills. */
    return reporter_write(REACH_RUN_BEGIN,
                          &(struct channel_record){&fixed.event, sizeof fixed, NULL, 0}) &&
           !has_stopped;
}

/* Pays for the reading after it too. */
static bool report_before(_Atomic int64_t *paid_ns, enum memory_moment moment, uint64_t key,
                          uint64_t session)
{
    int64_t now_ns = platform_clock_ns();
    if (*paid_ns > now_ns + CREDIT_NS || !report(moment, key, session))
        return false;
    *paid_ns = max_i64(*paid_ns, now_ns) + 2 * latest_cost_ns * BUDGET_DIVISOR;
    return true;
}

bool memory_before_creation(uint64_t session)
{
    return report_before(&creations_paid_ns, MEMORY_BEFORE_CREATION, session, session);
}

static uint64_t hash_of(const struct shapes *shapes)
{
    uint64_t hash = 0, word = 0;
    size_t at = 0;
    for (; at + sizeof word <= shapes->size; at += sizeof word) {
        memcpy(&word, shapes->text + at, sizeof word);
        hash = (hash ^ hash >> 29 ^ word) * UINT64_C(0x9e3779b97f4a7c15);
    }
    for (word = 0; at < shapes->size; at++)
        word = word << 8 | (uint8_t)shapes->text[at];
    return (hash ^ hash >> 29 ^ word) * UINT64_C(0x9e3779b97f4a7c15);
}

bool memory_before_run(uint64_t key, uint64_t session, struct memory_history *history,
                       const struct shapes *shapes)
{
    uint64_t hash = hash_of(shapes);
    _Atomic uint32_t *slot = &history->shapes[(hash >> 56) % MEMORY_SHAPES_KEPT];
    uint32_t name = (uint32_t)(hash >> 24) & ~COUNT_MASK;
    uint32_t kept = atomic_load_explicit(slot, memory_order_relaxed);
    uint32_t seen = (kept & ~COUNT_MASK) == name ? kept & COUNT_MASK : 0;
    if (seen >= RUNS_THAT_ALLOCATE)
        return false;
    atomic_store_explicit(slot, name | (seen + 1), memory_order_relaxed);
    bool is_early = history->runs < RUNS_THAT_ALLOCATE;
    if (is_early)
        history->runs++;
    return report_before(
        &runs_paid_ns, is_early ? MEMORY_BEFORE_FIRST_RUN : MEMORY_BEFORE_NEW_SHAPE, key, session);
}

void memory_after(uint64_t key)
{
    report(MEMORY_AFTER, key, 0);
}

void memory_between_runs(int64_t now_ns)
{
    int64_t due_ns = atomic_load_explicit(&next_reading_ns, memory_order_relaxed);
    if (now_ns < due_ns ||
        !atomic_compare_exchange_strong(&next_reading_ns, &due_ns, now_ns + LONGEST_PERIOD_NS))
        return;
    const struct channel *channel = reporter_channel();
    if (!channel || !report(MEMORY_BETWEEN_RUNS, 0, 0))
        return;
    int64_t period_ns =
        min_i64((now_ns - reporter_created_ns(channel)) / PERIODS_IN_AGE, LONGEST_PERIOD_NS);
    next_reading_ns =
        now_ns + max_i64(max_i64(period_ns, SHORTEST_PERIOD_NS), latest_cost_ns * BUDGET_DIVISOR);
}
