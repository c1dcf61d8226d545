#include "sources/etw/kernel_events_stacks.h"

#include <stdlib.h>

#include "base/memory.h"

/* For a thread to come back from the kernel. */
#define LONGEST_WAIT_NS NS_PER_S
/* The kernel's, and then a 64-bit and a 32-bit one in user mode. */
#define MAX_PARTS 3
#define MAX_SEARCH 256

/* Part of a stack, shared by the samples that it belongs to. */
struct part {
    size_t users, depth;
    uint64_t *frames;
    uint64_t key;
    bool is_awaited; /* only its key is known */
};

struct waiting_sample {
    struct cpu_sample sample;
    uint64_t address;
    struct part *parts[MAX_PARTS];
    uint8_t part_count;
    bool ends_in_kernel;
    struct waiting_sample *next;
    struct waiting_sample *earlier, *later; /* of the same thread */
};

static void release(struct stacks *stacks, struct part *part)
{
    if (--part->users)
        return;
    if (part->is_awaited)
        map_remove(&stacks->parts_by_key, part->key);
    stacks->bytes -= sizeof *part + part->depth * sizeof *part->frames;
    free(part->frames);
    free(part);
}

static bool awaits_key(const struct waiting_sample *waiting)
{
    for (size_t i = 0; i < waiting->part_count; i++)
        if (waiting->parts[i]->is_awaited)
            return true;
    return false;
}

static void record_oldest(struct stacks *stacks)
{
    struct waiting_sample *waiting = stacks->oldest;
    uint64_t frames[CPU_SAMPLE_MAX_FRAMES];
    frames[0] = waiting->address;
    struct cpu_sample sample = waiting->sample;
    sample.frames = frames;
    sample.frame_count = 1;
    stacks->cut_stacks += awaits_key(waiting);
    for (size_t i = 0; i < waiting->part_count; i++) {
        struct part *part = waiting->parts[i];
        /* A stack mostly begins with the sample's own address. */
        size_t first = sample.frame_count == 1 && part->depth && part->frames[0] == frames[0];
        for (size_t j = first; j < part->depth && sample.frame_count < COUNT_OF(frames); j++)
            frames[sample.frame_count++] = part->frames[j];
        release(stacks, part);
    }
    if (!stacks->takes_sample || !stacks->takes_sample(&sample))
        recorder_cpu_sample(stacks->recorder, &sample);

    if (waiting->later)
        waiting->later->earlier = NULL;
    else
        map_remove(&stacks->latest_by_tid, (uint64_t)sample.tid);
    stacks->oldest = waiting->next;
    stacks->bytes -= sizeof *waiting;
    free(waiting);
}

static void make_room(struct stacks *stacks)
{
    while (stacks->oldest && stacks->bytes > STACKS_MAX_BYTES)
        record_oldest(stacks);
}

void stacks_add_sample(struct stacks *stacks, const struct cpu_sample *sample, uint64_t address)
{
    make_room(stacks);
    struct waiting_sample *earlier = map_get(&stacks->latest_by_tid, (uint64_t)sample->tid);
    struct waiting_sample *waiting = memory_allocate(sizeof *waiting);
    if (!waiting || !map_put(&stacks->latest_by_tid, (uint64_t)sample->tid, waiting)) {
        free(waiting);
        stacks->lost_samples++;
        return;
    }
    *waiting = (struct waiting_sample){.sample = *sample, .address = address, .earlier = earlier};
    if (earlier)
        earlier->later = waiting;
    *(stacks->oldest ? &stacks->newest->next : &stacks->oldest) = waiting;
    stacks->newest = waiting;
    stacks->bytes += sizeof *waiting;
}

static void fill(struct stacks *stacks, struct part *part, const struct kernel_event *event)
{
    size_t depth = (size_t)min_i64((int64_t)event->stack.frame_count, CPU_SAMPLE_MAX_FRAMES);
    part->is_awaited = false;
    part->frames = depth ? memory_allocate(depth * sizeof *part->frames) : NULL;
    part->depth = part->frames ? depth : 0;
    stacks->cut_stacks += part->depth != depth;
    for (size_t i = 0; i < part->depth; i++)
        part->frames[i] = kernel_event_frame(event, i);
    stacks->bytes += part->depth * sizeof *part->frames;
}

/* NULL when out of memory. */
static struct part *part_of(struct stacks *stacks, const struct kernel_event *event)
{
    bool is_key = event->kind == KERNEL_STACK_REFERENCE;
    struct part *part = is_key ? map_get(&stacks->parts_by_key, event->stack.key) : NULL;
    if (part)
        return part;
    part = memory_allocate(sizeof *part);
    if (!part || (is_key && !map_put(&stacks->parts_by_key, event->stack.key, part))) {
        free(part);
        stacks->cut_stacks++;
        return NULL;
    }
    *part = (struct part){.key = event->stack.key, .is_awaited = is_key};
    stacks->bytes += sizeof *part;
    if (!is_key)
        fill(stacks, part, event);
    return part;
}

static void attach(struct stacks *stacks, const struct kernel_event *event, int64_t of_ns)
{
    struct waiting_sample *waiting = map_get(&stacks->latest_by_tid, (uint64_t)event->tid);
    struct part *part = NULL;
    bool is_user_part = !event->stack.ends_in_kernel &&
                        (!event->stack.frame_count ||
                         !(kernel_event_frame(event, 0) >> (8 * event->stack.pointer_size - 1)));
    for (int i = 0; waiting && i < MAX_SEARCH; i++, waiting = waiting->earlier) {
        /* One walk in user mode serves all samples of the thread's stay in the kernel. */
        bool belongs =
            waiting->sample.time_ns == of_ns || (is_user_part && waiting->ends_in_kernel);
        if (!belongs && waiting->sample.time_ns < of_ns)
            return;
        if (!belongs || waiting->part_count == MAX_PARTS)
            continue;
        if (!part && !(part = part_of(stacks, event)))
            return;
        part->users++;
        waiting->parts[waiting->part_count++] = part;
        waiting->ends_in_kernel = event->stack.ends_in_kernel;
    }
}

void stacks_take(struct stacks *stacks, const struct kernel_event *event, int64_t of_ns)
{
    make_room(stacks);
    if (event->kind != KERNEL_STACK_DEFINITION) {
        attach(stacks, event, of_ns);
        return;
    }
    struct part *part = map_remove(&stacks->parts_by_key, event->stack.key);
    if (part)
        fill(stacks, part, event);
}

static void note(struct stacks *stacks, int64_t now_ns, int64_t *count, const char *what)
{
    if (*count)
        recorder_note(stacks->recorder, &(struct note){NOTE_DROPPED, now_ns, 0, *count, what});
    *count = 0;
}

void stacks_record(struct stacks *stacks, int64_t now_ns, bool all)
{
    while (stacks->oldest && (all || (stacks->oldest->sample.time_ns + LONGEST_WAIT_NS < now_ns &&
                                      !awaits_key(stacks->oldest))))
        record_oldest(stacks);
    note(stacks, now_ns, &stacks->lost_samples, "CPU samples");
    note(stacks, now_ns, &stacks->cut_stacks, "parts of stacks");
    if (all) {
        map_free(&stacks->latest_by_tid);
        map_free(&stacks->parts_by_key);
    }
}
