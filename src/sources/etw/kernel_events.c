/* What each CPU is doing, from context switches or from samples. */
#include "sources/etw/kernel_events.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/array.h"
#include "base/memory.h"
#include "formats/etl.h"
#include "sources/etw/kernel_events_stacks.h"
#include "sources/etw/kernel_events_tasks.h"
#include "sources/system/meter.h"

#define MAX_CPUS 2048
#define IDLE_TID 0
#define UNKNOWN_TID (-1)
/* As in a live recording. */
#define EACH_CPU_PERIOD_NS (100 * NS_PER_MS)

struct cpu {
    int32_t tid;
    int64_t since_ns, busy_ns; /* it was busy for that long until then */
    uint32_t track;
};

struct kernel_events {
    struct source_context *context;
    struct kernel_events_options options;
    struct kernel_tasks tasks;
    struct stacks stacks;
    ARRAY(struct cpu) cpus;
    bool saw_switch;
    int64_t lost_from_ns, lost_until_ns, gaps;
    int64_t target_sampled_ns;
    uint32_t machine_track;
    int64_t machine_read_ns, cpus_read_ns;
};

/* NULL past the limit, or when out of memory. */
static struct cpu *cpu_of(struct kernel_events *events, size_t index)
{
    while (index < MAX_CPUS && events->cpus.count <= index)
        if (!ARRAY_PUSH(events->cpus, (struct cpu){.tid = UNKNOWN_TID}))
            return NULL;
    return index < MAX_CPUS ? &events->cpus.items[index] : NULL;
}

static int64_t busy_ns_of(const struct cpu *cpu, int64_t now_ns)
{
    return cpu->busy_ns + (cpu->tid > IDLE_TID ? max_i64(0, now_ns - cpu->since_ns) : 0);
}

static void run_on(struct cpu *cpu, int32_t tid, int64_t time_ns)
{
    cpu->busy_ns = busy_ns_of(cpu, time_ns);
    cpu->since_ns = max_i64(cpu->since_ns, time_ns);
    cpu->tid = tid;
}

static void move_thread(struct kernel_events *events, int32_t tid, enum activity_kind kind,
                        int64_t time_ns)
{
    struct kernel_thread *thread = kernel_tasks_find(&events->tasks, tid, time_ns);
    if (!thread)
        return;
    thread->is_running = kind == ACTIVITY_ON_CPU;
    kernel_tasks_emit(&events->tasks, thread, (struct activity){.kind = kind, .time_ns = time_ns});
}

/* A switch took off another thread than the one before it put on, so some between are missing. */
static void bridge_gap(struct kernel_events *events, struct cpu *cpu, int64_t time_ns)
{
    int64_t from_ns = max_i64(cpu->since_ns, time_ns - KERNEL_EVENTS_HINDSIGHT_NS);
    move_thread(events, cpu->tid, ACTIVITY_OFF_CPU, from_ns);
    cpu->tid = UNKNOWN_TID;
    events->gaps++;
    if (time_ns < events->lost_until_ns && from_ns >= events->lost_from_ns)
        return;
    events->lost_from_ns = from_ns;
    events->lost_until_ns = time_ns + events->context->sample_period_ns;
    const struct activity_sink *sink = &events->context->activity;
    sink->emit(sink->context, &(struct activity){.kind = ACTIVITY_SWITCHES_LOST,
                                                 .time_ns = from_ns,
                                                 .until_ns = events->lost_until_ns});
    /* That stops every thread's clock, though the other CPUs are still known. */
    for (size_t i = 0; i < events->cpus.count; i++) {
        const struct cpu *other = &events->cpus.items[i];
        move_thread(events, other->tid, ACTIVITY_ON_CPU, max_i64(from_ns, other->since_ns));
    }
}

static void take_switch(struct kernel_events *events, const struct etw_event *header,
                        const struct kernel_event *event)
{
    struct cpu *cpu = events->context->has_switches ? cpu_of(events, header->cpu) : NULL;
    if (!cpu)
        return;
    events->saw_switch = true;
    if (cpu->tid != UNKNOWN_TID && cpu->tid != event->change.old_tid)
        bridge_gap(events, cpu, header->time_ns);
    move_thread(events, event->change.old_tid,
                event->change.old_is_ready ? ACTIVITY_PREEMPTED : ACTIVITY_OFF_CPU,
                header->time_ns);
    move_thread(events, event->tid, ACTIVITY_ON_CPU, header->time_ns);
    run_on(cpu, event->tid, header->time_ns);
}

/* Until a CPU's first switch, only a sample tells who is on it. A spinning thread may have none. */
static void see_running(struct kernel_events *events, struct cpu *cpu, int32_t tid, int64_t time_ns)
{
    if (!events->saw_switch || cpu->tid != UNKNOWN_TID || tid <= IDLE_TID)
        return;
    move_thread(events, tid, ACTIVITY_ON_CPU, time_ns);
    run_on(cpu, tid, time_ns);
}

static void give_estimates(struct kernel_events *events, struct kernel_thread *thread,
                           bool has_ended, int64_t time_ns)
{
    static const enum activity_kind kinds[] = {ACTIVITY_THREAD_USAGE, ACTIVITY_PROCESS_USAGE,
                                               ACTIVITY_TARGET_USAGE};
    int64_t *sums[] = {&thread->sampled_ns, &thread->process->sampled_ns,
                       &events->target_sampled_ns};
    for (size_t i = has_ended; i < COUNT_OF(kinds); i++) {
        *sums[i] += events->options.sample_interval_ns;
        kernel_tasks_emit(&events->tasks, thread,
                          (struct activity){.kind = kinds[i],
                                            .time_ns = time_ns,
                                            .usage = {*sums[i], UNKNOWN, UNKNOWN}});
    }
}

static void take_sample(struct kernel_events *events, const struct etw_event *header,
                        const struct kernel_event *event)
{
    struct cpu *cpu = cpu_of(events, header->cpu);
    if (!cpu || event->sample.is_idle)
        return;
    int64_t interval_ns = events->options.sample_interval_ns;
    bool estimates = events->options.stands_alone && !events->context->has_switches;
    if (estimates)
        cpu->busy_ns += interval_ns;
    see_running(events, cpu, event->tid, header->time_ns);
    struct kernel_thread *thread = kernel_tasks_find(&events->tasks, event->tid, header->time_ns);
    struct kernel_thread ended = {.tid = event->tid};
    if (!thread && (ended.process = kernel_tasks_owner_of_ended(&events->tasks, event->tid)))
        thread = &ended;
    if (!thread || !thread->process->is_wanted)
        return;
    if (estimates)
        give_estimates(events, thread, thread == &ended, header->time_ns);
    stacks_add_sample(&events->stacks,
                      &(struct cpu_sample){.time_ns = header->time_ns,
                                           .interval_ns = interval_ns ? interval_ns : UNKNOWN,
                                           .pid = thread->process->pid,
                                           .tid = thread->tid,
                                           .cpu = header->cpu},
                      event->sample.address);
}

static void take_stack(struct kernel_events *events, const struct kernel_event *event)
{
    const struct kernel_events_options *options = &events->options;
    struct etl_clock clock = {options->ticks_per_s, options->origin_ticks, options->origin_ns};
    stacks_take(&events->stacks, event, etl_clock_ns(&clock, event->stack.ticks));
}

void kernel_events_take(struct kernel_events *events, const struct etw_event *event)
{
    struct kernel_event read;
    if (!kernel_event_read(event, &read))
        return;
    switch (read.kind) {
    case KERNEL_PROCESS:
    case KERNEL_THREAD:
    case KERNEL_THREAD_NAME:
    case KERNEL_IMAGE:
        kernel_tasks_take(&events->tasks, event, &read);
        break;
    case KERNEL_SWITCH:
        take_switch(events, event, &read);
        break;
    case KERNEL_SAMPLE:
        take_sample(events, event, &read);
        break;
    case KERNEL_SAMPLE_INTERVAL:
        events->options.sample_interval_ns = read.interval_ns;
        break;
    case KERNEL_STACK:
    case KERNEL_STACK_REFERENCE:
    case KERNEL_STACK_DEFINITION:
        take_stack(events, &read);
        break;
    default:
        break;
    }
}

void kernel_events_meet(struct kernel_events *events, const struct etw_event *event)
{
    kernel_tasks_meet(&events->tasks, event->pid, event->tid, event->time_ns);
    struct cpu *cpu = cpu_of(events, event->cpu);
    if (cpu)
        see_running(events, cpu, event->tid, event->time_ns);
}

static void read_busy_time(struct kernel_events *events, int64_t now_ns, bool is_last)
{
    const struct source_context *context = events->context;
    if (!events->options.stands_alone || now_ns <= events->machine_read_ns ||
        (!context->has_switches && !events->options.sample_interval_ns))
        return;
    char name[16];
    struct reading reading = {
        .recorder = context->recorder,
        .scope = SCOPE_SYSTEM,
        .source = context->thread_source,
        .instance = name,
        .time_ns = now_ns,
        .resolution_ns = max_i64(EACH_CPU_PERIOD_NS, context->sample_period_ns),
        .step_ns = context->has_switches ? 0 : context->cpu_step_ns,
    };
    bool each_is_due = is_last || now_ns >= events->cpus_read_ns + reading.resolution_ns;
    int64_t busy_ns = 0;
    for (size_t i = 0; i < events->cpus.count; i++) {
        struct cpu *cpu = &events->cpus.items[i];
        busy_ns += busy_ns_of(cpu, now_ns);
        if (!each_is_due)
            continue;
        snprintf(name, sizeof name, "%d", (int)i);
        meter_add(&reading, &cpu->track, METRIC_CPU_TIME, busy_ns_of(cpu, now_ns));
        events->cpus_read_ns = now_ns;
    }
    reading.instance = NULL;
    reading.resolution_ns = context->sample_period_ns;
    meter_add(&reading, &events->machine_track, METRIC_CPU_TIME, busy_ns);
    events->machine_read_ns = now_ns;
}

static void note_drops(struct kernel_events *events, int64_t now_ns, int64_t *count,
                       const char *what)
{
    if (*count)
        recorder_note(events->context->recorder,
                      &(struct note){NOTE_DROPPED, now_ns, 0, *count, what});
    *count = 0;
}

static void advance(struct kernel_events *events, int64_t now_ns, bool is_last)
{
    stacks_record(&events->stacks, now_ns, is_last);
    read_busy_time(events, now_ns, is_last);
    note_drops(events, now_ns, &events->tasks.dropped, "processes, threads and images");
    note_drops(events, now_ns, &events->gaps, "stretches of context switches");
}

void kernel_events_ask_again(struct kernel_events *events, int64_t time_ns)
{
    kernel_tasks_ask_again(&events->tasks, time_ns);
}

void kernel_events_advance(struct kernel_events *events, int64_t now_ns)
{
    advance(events, now_ns, false);
}

void kernel_events_finish(struct kernel_events *events, int64_t end_ns)
{
    advance(events, end_ns, true);
}

struct kernel_events *kernel_events_create(struct source_context *context,
                                           const struct kernel_events_options *options)
{
    struct kernel_events *events = memory_allocate(sizeof *events);
    if (!events)
        return NULL;
    *events = (struct kernel_events){
        .context = context,
        .options = *options,
        .tasks = {.context = context, .options = &events->options},
        .stacks = {.recorder = context->recorder, .takes_sample = context->takes_cpu_sample},
    };
    if (options->cpu_count > 0)
        cpu_of(events, (size_t)options->cpu_count - 1);
    return events;
}

void kernel_events_destroy(struct kernel_events *events)
{
    if (!events)
        return;
    stacks_record(&events->stacks, 0, true);
    kernel_tasks_free(&events->tasks);
    free(events->cpus.items);
    free(events);
}
