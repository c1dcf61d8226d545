/* Finds who has the CPUs. It reads every process, so it does that only while runs are delayed. */
#include <stdatomic.h>
#include <stdlib.h>

#include "base/array.h"
#include "os/clock.h"
#include "os/thread.h"
#include "sources/system/process_times.h"
#include "sources/system/system.h"
#include "timeline/metrics.h"

#define LOOK_EVERY_NS (200 * NS_PER_MS)
#define JITTER_NS (50 * NS_PER_MS)
#define SECOND_LOOK_NS (100 * NS_PER_MS)
/* Delays come in bursts, and a reading needs one before it. */
#define LINGER_NS NS_PER_S
/* As one part in so many: the delay that starts a search, and the time that searching may take. */
#define DELAY_ONE_IN 50
#define DUTY_ONE_IN 500
/* A pid that stays out of sight for two readings, as its process starts, needs a whole listing. */
#define RELIST_NS (5 * NS_PER_S)
/* A rival uses this part of a core, and is among the busiest few. */
#define BUSY_ONE_IN 20
#define RIVALS_FOLLOWED 12

struct reading {
    int32_t pid;
    uint32_t track; /* 0 unless it is followed */
    int64_t cpu_ns, used_ns;
};

typedef ARRAY(struct reading) reading_list;

struct search {
    struct source_context *context;
    struct process_times times;
    reading_list before, now; /* `before` is by pid, and empty between searches */
    int64_t read_ns, least_cost_ns, listed_ns;
    bool has_failed;
    int64_t looked_ns, delay_ns; /* the sampler's own */
    _Atomic int64_t until_ns;
    atomic_bool is_searching;
};

static void *open_search(struct source_context *context, struct error *error)
{
    struct search *search = calloc(1, sizeof *search);
    if (search)
        *search = (struct search){.context = context, .least_cost_ns = NS_PER_S};
    else
        error_no_memory(error);
    return search;
}

static int by_pid(const void *left, const void *right)
{
    const struct reading *a = left, *b = right;
    return (a->pid > b->pid) - (a->pid < b->pid);
}

static int busiest_first(const void *left, const void *right)
{
    const struct reading *a = left, *b = right;
    return (a->used_ns < b->used_ns) - (a->used_ns > b->used_ns);
}

static void take_reading(void *context, int32_t pid, int64_t cpu_ns)
{
    struct search *search = context;
    struct reading reading = {.pid = pid, .cpu_ns = cpu_ns};
    if (!ARRAY_RESERVE(search->now, search->now.count + 1))
        return;
    if (search->before.count) {
        struct reading *old =
            bsearch(&reading, search->before.items, search->before.count, sizeof reading, by_pid);
        /* A process that is new has used all of its time since then. */
        reading.used_ns = cpu_ns;
        if (old && old->cpu_ns <= cpu_ns) {
            reading.used_ns -= old->cpu_ns;
            reading.track = old->track;
            old->track = 0;
        }
    }
    search->now.items[search->now.count++] = reading;
}

static void follow(struct search *search, struct reading *rival, int64_t now_ns)
{
    struct recorder *recorder = search->context->recorder;
    if (!rival->track) {
        char name[64] = "unknown";
        process_times_name(rival->pid, name, sizeof name);
        struct track_definition track = metric_track(METRIC_RIVAL_CPU_TIME, SCOPE_SYSTEM);
        track.pid = rival->pid;
        track.instance = name;
        track.resolution_ns = max_i64(now_ns - search->read_ns, LOOK_EVERY_NS);
        track.step_ns = search->context->cpu_step_ns;
        track.source = "list of processes";
        rival->track = recorder_track(recorder, &track);
        recorder_sample(recorder, rival->track, search->read_ns, rival->cpu_ns - rival->used_ns);
    }
    recorder_sample(recorder, rival->track, now_ns, rival->cpu_ns);
}

static void stop_following(struct search *search, struct reading *reading)
{
    recorder_retire(search->context->recorder, reading->track, search->read_ns);
    reading->track = 0;
}

static void forget_readings(struct search *search)
{
    for (size_t i = 0; i < search->before.count; i++)
        if (search->before.items[i].track)
            stop_following(search, &search->before.items[i]);
    search->before.count = 0;
}

static void read_processes(struct search *search, int64_t now_ns)
{
    struct error error;
    if (now_ns - search->listed_ns >= RELIST_NS) {
        search->times.cursor = (struct os_pid_cursor){0};
        search->listed_ns = now_ns;
    }
    search->has_failed = !process_times_each(&search->times, take_reading, search, &error);
    if (search->has_failed)
        recorder_unavailable(search->context->recorder, "rivals", error.text,
                             "let inferspy list the machine's processes");
    /* On a crowded machine most of the elapsed time is waiting, so the least tells the cost. */
    search->least_cost_ns = min_i64(search->least_cost_ns, os_clock_ns() - now_ns);
    forget_readings(search);
    reading_list now = search->now;
    if (!now.count)
        return;
    qsort(now.items, now.count, sizeof *now.items, busiest_first);
    for (size_t i = 0; i < now.count; i++) {
        if (i < RIVALS_FOLLOWED && now.items[i].used_ns > (now_ns - search->read_ns) / BUSY_ONE_IN)
            follow(search, &now.items[i], now_ns);
        else if (now.items[i].track)
            stop_following(search, &now.items[i]);
    }
    qsort(now.items, now.count, sizeof *now.items, by_pid);
    search->now = search->before;
    search->before = now;
    search->read_ns = now_ns;
}

static bool runs_are_delayed(void *state, int64_t now_ns)
{
    struct search *search = state;
    int64_t elapsed_ns = search->looked_ns ? now_ns - search->looked_ns : LOOK_EVERY_NS;
    if (elapsed_ns < LOOK_EVERY_NS - JITTER_NS)
        return false;
    int64_t delay_ns = search->context->run_delay_ns;
    bool are_delayed = delay_ns - search->delay_ns > elapsed_ns / DELAY_ONE_IN;
    search->delay_ns = delay_ns;
    search->looked_ns = now_ns;
    if (are_delayed)
        search->until_ns = now_ns + LINGER_NS;
    return are_delayed && !atomic_exchange(&search->is_searching, true);
}

static int64_t look(void *state, int64_t now_ns)
{
    struct search *search = state;
    if (search->has_failed || now_ns > search->until_ns) {
        forget_readings(search);
        process_times_reset(&search->times);
        search->is_searching = search->has_failed; /* which then is not tried again */
        return OS_FOREVER;
    }
    bool is_first = !search->before.count;
    read_processes(search, now_ns);
    return now_ns + (is_first ? SECOND_LOOK_NS
                              : max_i64(LOOK_EVERY_NS, search->least_cost_ns * DUTY_ONE_IN));
}

static void close_search(void *state)
{
    struct search *search = state;
    process_times_reset(&search->times);
    free(search->before.items);
    free(search->now.items);
    free(search);
}

const struct source rivals_source = {
    .name = "rivals",
    .open = open_search,
    .background = look,
    .wants_background = runs_are_delayed,
    .close = close_search,
};
