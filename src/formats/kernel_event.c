#include "formats/kernel_event.h"

#include "base/buffer.h"
#include "base/text.h"
#include "base/utf16.h"

enum opcode {
    IMAGE_LOAD = 10,
    CONFIGURATION_CPU = 10,
    THREAD_SWITCH = 36,
    THREAD_SWITCH_BATCH = 37,
    THREAD_SET_NAME = 72,
    PERFINFO_SAMPLE = 46,
    PERFINFO_SET_INTERVAL = 72,
    PERFINFO_COLLECTION_END = 74,
    STACK_WALK = 32,
    STACK_KEY_DELETE = 35,
    STACK_KEY_RUNDOWN = 36,
    STACK_KEY_KERNEL = 37,
    STACK_KEY_USER = 38,
};

static void skip(struct cursor *in, size_t size)
{
    if (cursor_left(in) < size)
        cursor_fail(in);
    else
        in->at += size;
}

static uint64_t take(struct cursor *in, size_t size)
{
    skip(in, size);
    return in->failed ? 0 : little_endian_load(in->at - size, size);
}

static int32_t take_id(struct cursor *in)
{
    return (int32_t)(uint32_t)take(in, 4);
}

static void take_name(const struct cursor *in, bool is_utf16, struct kernel_event *out)
{
    out->name.bytes = in->at;
    out->name.size = cursor_left(in);
    out->name.is_utf16 = is_utf16;
}

/* Version 2 is Windows Vista's. The earlier ones have other layouts. */
static bool take_phase(const struct etw_event *event, uint8_t opcode, struct kernel_event *out)
{
    if (opcode < KERNEL_BEGINS || opcode > KERNEL_ALIVE_AT_END || event->version < 2)
        return false;
    out->phase = opcode;
    return true;
}

/* A TOKEN_USER and its SID; or, for none, 32 bits of 0. */
static void skip_user(struct cursor *in, size_t pointer_size)
{
    if (!take(in, 4))
        return;
    skip(in, 2 * pointer_size - 4 + 1);
    size_t authorities = (size_t)take(in, 1);
    skip(in, 6 + 4 * authorities);
}

static bool read_process(const struct etw_event *event, struct cursor *in, struct kernel_event *out)
{
    out->kind = KERNEL_PROCESS;
    skip(in, event->pointer_size);
    out->pid = take_id(in);
    out->process.parent_pid = take_id(in);
    skip(in, 4); /* session */
    out->process.exit_code = (uint32_t)take(in, 4);
    skip(in, event->version >= 3 ? event->pointer_size : 0); /* page directory */
    skip(in, event->version >= 4 ? 4 : 0);                   /* flags */
    skip_user(in, event->pointer_size);
    take_name(in, false, out);
    return take_phase(event, event->opcode, out) && out->pid >= 0;
}

static bool read_switch(struct cursor *in, struct kernel_event *out)
{
    enum {
        READY = 1,
        RUNNING = 2,
        STANDBY = 3,
        DEFERRED_READY = 7
    };
    out->kind = KERNEL_SWITCH;
    out->tid = take_id(in);
    out->change.old_tid = take_id(in);
    skip(in, 6); /* priorities, C-state, and the reason and mode of the wait */
    uint64_t state = take(in, 1);
    out->change.old_is_ready =
        state == READY || state == RUNNING || state == STANDBY || state == DEFERRED_READY;
    return true;
}

static bool read_thread(const struct etw_event *event, struct cursor *in, struct kernel_event *out)
{
    if (event->opcode == THREAD_SWITCH)
        return read_switch(in, out);
    if (event->opcode == THREAD_SWITCH_BATCH) {
        out->kind = KERNEL_SWITCH_BATCH;
        return true;
    }
    out->kind = event->opcode == THREAD_SET_NAME ? KERNEL_THREAD_NAME : KERNEL_THREAD;
    out->pid = take_id(in);
    out->tid = take_id(in);
    struct cursor name = *in;
    /* Its stacks, affinity, start address and TEB, then a tag, priorities and flags. */
    if (out->kind == KERNEL_THREAD)
        skip(&name, 7 * (size_t)event->pointer_size + 8);
    take_name(&name, true, out);
    return out->pid >= 0 && out->tid >= 0 &&
           (out->kind == KERNEL_THREAD_NAME || take_phase(event, event->opcode, out));
}

static bool read_image(const struct etw_event *event, struct cursor *in, struct kernel_event *out)
{
    out->kind = KERNEL_IMAGE;
    out->image.base = take(in, event->pointer_size);
    out->image.size = take(in, event->pointer_size);
    out->pid = take_id(in);
    out->image.checksum = (uint32_t)take(in, 4);
    out->image.timestamp = (uint32_t)take(in, 4);
    skip(in, 4 + (size_t)event->pointer_size + 16); /* signature, preferred base, reserved */
    take_name(in, true, out);
    return take_phase(event, event->opcode == IMAGE_LOAD ? KERNEL_BEGINS : event->opcode, out) &&
           out->pid >= 0;
}

static bool read_perfinfo(const struct etw_event *event, struct cursor *in,
                          struct kernel_event *out)
{
    enum {
        IN_DPC_OR_ISR = 3,
        SOURCE_TIMER = 0,
        NS_PER_UNIT = 100
    };
    if (event->opcode == PERFINFO_SAMPLE) {
        out->kind = KERNEL_SAMPLE;
        out->sample.address = take(in, event->pointer_size);
        out->tid = take_id(in);
        skip(in, 2);
        out->sample.is_idle = !(take(in, 1) & IN_DPC_OR_ISR) && out->tid == 0;
        return true;
    }
    if (event->opcode < PERFINFO_SET_INTERVAL || event->opcode > PERFINFO_COLLECTION_END ||
        take(in, 4) != SOURCE_TIMER)
        return false;
    out->kind = KERNEL_SAMPLE_INTERVAL;
    out->interval_ns = (int64_t)take(in, 4) * NS_PER_UNIT;
    return out->interval_ns > 0 && out->interval_ns <= NS_PER_S;
}

static bool read_stack(const struct etw_event *event, struct cursor *in, struct kernel_event *out)
{
    uint8_t opcode = event->opcode, pointer_size = event->pointer_size;
    if (opcode == STACK_KEY_DELETE || opcode == STACK_KEY_RUNDOWN) {
        out->kind = KERNEL_STACK_DEFINITION;
    } else if (opcode == STACK_WALK || opcode == STACK_KEY_KERNEL || opcode == STACK_KEY_USER) {
        out->kind = opcode == STACK_WALK ? KERNEL_STACK : KERNEL_STACK_REFERENCE;
        out->stack.ticks = (int64_t)take(in, 8);
        out->pid = take_id(in);
        out->tid = take_id(in);
    } else {
        return false;
    }
    out->stack.key = out->kind == KERNEL_STACK ? 0 : take(in, pointer_size);
    out->stack.frames = in->at;
    out->stack.pointer_size = pointer_size;
    size_t count = out->kind == KERNEL_STACK_REFERENCE ? 0 : cursor_left(in) / pointer_size;
    out->stack.frame_count = count;
    out->stack.ends_in_kernel = count ? kernel_event_frame(out, count - 1) >> (8 * pointer_size - 1)
                                      : opcode == STACK_KEY_KERNEL;
    return true;
}

static bool read_configuration(const struct etw_event *event, struct cursor *in,
                               struct kernel_event *out)
{
    /* By PROCESSOR_ARCHITECTURE_*. */
    static const char *const names[] = {[0] = "x86", [5] = "arm", [9] = "x86_64", [12] = "aarch64"};
    if (event->opcode != CONFIGURATION_CPU || event->version < 3)
        return false;
    /* Five numbers, the computer's and the domain's names, a flag and an address. */
    skip(in, 20 + 2 * (256 + 134) + 2 * (size_t)event->pointer_size);
    uint64_t number = take(in, 2);
    out->kind = KERNEL_ARCHITECTURE;
    out->architecture = number < COUNT_OF(names) ? names[number] : NULL;
    return out->architecture != NULL;
}

bool kernel_event_read(const struct etw_event *event, struct kernel_event *out)
{
    enum kernel_group group = kernel_group_of(&event->provider);
    if (group == KERNEL_GROUP_NONE || (event->pointer_size != 4 && event->pointer_size != 8))
        return false;
    struct cursor in = cursor_over(event->payload, event->payload_size);
    *out = (struct kernel_event){.pid = -1, .tid = -1};
    switch (group) {
    case KERNEL_GROUP_PROCESS:
        return read_process(event, &in, out) && !in.failed;
    case KERNEL_GROUP_THREAD:
        return read_thread(event, &in, out) && !in.failed;
    case KERNEL_GROUP_IMAGE:
        return read_image(event, &in, out) && !in.failed;
    case KERNEL_GROUP_PERFINFO:
        return read_perfinfo(event, &in, out) && !in.failed;
    case KERNEL_GROUP_STACK:
        return read_stack(event, &in, out) && !in.failed;
    case KERNEL_GROUP_CONFIGURATION:
        return read_configuration(event, &in, out) && !in.failed;
    default:
        return false;
    }
}

const char *kernel_event_name(const struct kernel_event *event, char *out, size_t capacity)
{
    if (event->name.is_utf16)
        utf16_to_text(out, capacity, event->name.bytes, event->name.size / 2);
    else
        text_copy_bytes(out, capacity, (const char *)event->name.bytes, event->name.size);
    return out;
}

uint64_t kernel_event_frame(const struct kernel_event *event, size_t index)
{
    size_t size = event->stack.pointer_size;
    return little_endian_load(event->stack.frames + index * size, size);
}
