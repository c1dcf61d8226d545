#include "sources/onnxruntime/channel_reader.h"

#include <string.h>

#include "base/text.h"
#include "os/clock.h"
#include "sources/onnxruntime/live_profiles.h"

/* No channel loses more between two drains. It keeps a false count from overflowing the totals. */
#define POOL_CPU_MAX_NS (INT64_MAX / 4)
#define LOSS_MAX UINT32_MAX

union record {
    struct event event;
    struct run_event run;
    struct session_event session;
    struct release_event release;
    struct usage_event usage;
    struct profile_event profile;
    struct memory_event memory;
    char bytes[CHANNEL_RECORD_MAX + 1];
};

static size_t fixed_size_of(uint8_t kind)
{
    switch (kind) {
    case EVENT_RUN_BEGIN:
    case EVENT_RUN_END:
        return sizeof(struct run_event);
    case EVENT_SESSION_BEGIN:
    case EVENT_SESSION_READY:
        return sizeof(struct session_event);
    case EVENT_SESSION_RELEASE:
        return sizeof(struct release_event);
    case EVENT_POOL_USAGE:
        return sizeof(struct usage_event);
    case EVENT_PROFILE:
        return sizeof(struct profile_event);
    case EVENT_MEMORY:
        return sizeof(struct memory_event);
    default:
        return sizeof(struct event);
    }
}

static bool is_sane_time(struct channel_reader *reader, int64_t time_ns)
{
    if (time_ns > reader->latest_ns)
        reader->latest_ns = os_clock_ns();
    return time_ns >= reader->earliest_ns && time_ns <= reader->latest_ns;
}

static int64_t quantity(int64_t value)
{
    return value < 0 ? UNKNOWN : value;
}

static int64_t flag(int32_t value)
{
    return value < 0 ? UNKNOWN : value != 0;
}

static bool read_run(const union record *record, struct activity *activity)
{
    static const enum span_call calls[] = {
        [EVENT_CALL_SYNC] = CALL_SYNC,
        [EVENT_CALL_ASYNC] = CALL_ASYNC,
        [EVENT_CALL_BOUND] = CALL_BOUND,
    };
    if (record->event.call >= COUNT_OF(calls))
        return false;
    activity->kind = record->event.kind == EVENT_RUN_BEGIN ? ACTIVITY_RUN_BEGIN : ACTIVITY_RUN_END;
    activity->run.key = record->event.key;
    activity->run.session = record->run.session;
    /* A thread cannot have run for longer than the machine has. */
    activity->run.thread_cpu_ns = record->run.thread_cpu_ns > record->event.time_ns
                                      ? UNKNOWN
                                      : quantity(record->run.thread_cpu_ns);
    activity->run.call = calls[record->event.call];
    activity->run.failed = record->event.failed;
    if (record->event.size > sizeof record->run)
        activity->text = record->bytes + sizeof record->run;
    return true;
}

static bool read_session(const union record *record, struct activity *activity,
                         struct session_definition *facts)
{
    const char *texts[SESSION_TEXTS];
    size_t offset = sizeof record->session;
    for (int i = 0; i < SESSION_TEXTS; i++) {
        if (offset >= record->event.size)
            return false;
        texts[i] = record->bytes + offset;
        offset += strlen(texts[i]) + 1;
    }
    const struct thread_settings *threads = &record->session.threads;
    *facts = (struct session_definition){
        .pid = activity->pid,
        .model = *texts[TEXT_PATH] ? text_file_name(texts[TEXT_PATH]) : texts[TEXT_NAME],
        .path = texts[TEXT_PATH],
        .providers = texts[TEXT_PROVIDERS],
        .runtime_version = texts[TEXT_VERSION],
        .host = texts[TEXT_HOST],
        .intra_op_threads = quantity(threads->intra_op_threads),
        .inter_op_threads = quantity(threads->inter_op_threads),
        .spinning = flag(threads->spinning),
        .parallel = flag(threads->parallel),
        .global_pool = flag(threads->global_pool),
        .pool_threads = UNKNOWN,
        .inherited = record->session.inherited != 0,
        .missing_providers = texts[TEXT_MISSING_PROVIDERS],
    };
    activity->kind =
        record->event.kind == EVENT_SESSION_BEGIN ? ACTIVITY_SESSION_BEGIN : ACTIVITY_SESSION_READY;
    activity->text = record->event.failed ? texts[TEXT_ERROR] : NULL;
    activity->session.key = record->event.key;
    activity->session.pool = record->session.pool;
    activity->session.facts = facts;
    activity->session.failed = record->event.failed;
    return true;
}

static bool read_memory(const struct memory_event *event, struct activity *activity)
{
    static const enum allocation_part parts[MEMORY_AFTER] = {
        [MEMORY_BEFORE_CREATION] = ALLOCATED_AT_CREATION,
        [MEMORY_BEFORE_FIRST_RUN] = ALLOCATED_IN_FIRST_RUNS,
        [MEMORY_BEFORE_NEW_SHAPE] = ALLOCATED_FOR_NEW_SHAPES,
    };
    if (event->moment > MEMORY_BETWEEN_RUNS || event->bytes < 0 ||
        event->bytes > ALLOCATED_MAX_BYTES)
        return false;
    activity->kind = ACTIVITY_MEMORY;
    activity->memory.key = event->event.key;
    activity->memory.bytes = event->bytes;
    activity->memory.session = event->moment < MEMORY_AFTER ? event->session : 0;
    activity->memory.part = event->moment < MEMORY_AFTER ? parts[event->moment] : ALLOCATION_PARTS;
    return true;
}

/* False if the record makes no sense. */
static bool give_record(struct channel_reader *reader, const union record *record,
                        const struct activity_sink *sink)
{
    const struct event *event = &record->event;
    if (event->size < fixed_size_of(event->kind) || event->tid <= 0 ||
        !is_sane_time(reader, event->time_ns))
        return false;
    struct session_definition facts;
    struct activity activity = {
        .pid = reader->pid,
        .tid = reader->foreign_tids ? 0 : event->tid,
        .time_ns = event->time_ns,
    };
    switch (event->kind) {
    case EVENT_RUN_BEGIN:
    case EVENT_RUN_END:
        if (!read_run(record, &activity))
            return false;
        break;
    case EVENT_SESSION_BEGIN:
    case EVENT_SESSION_READY:
        if (!read_session(record, &activity, &facts))
            return false;
        reader->saw_session = true;
        if (reader->came_late && !record->session.pool && !record->session.inherited &&
            (facts.intra_op_threads != 1 || facts.parallel))
            activity.session.pool_origin = POOL_UNKNOWN;
        break;
    case EVENT_SESSION_RELEASE:
        if (record->release.until_ns < event->time_ns ||
            !is_sane_time(reader, record->release.until_ns))
            return false;
        activity.kind = ACTIVITY_SESSION_RELEASE;
        activity.session.key = event->key;
        activity.session.until_ns = record->release.until_ns;
        break;
    case EVENT_POOL_THREAD:
        if (reader->foreign_tids)
            return true;
        activity.kind = ACTIVITY_POOL_THREAD;
        activity.session.pool = event->key;
        break;
    case EVENT_POOL_USAGE:
        if (record->usage.cpu_ns < 0 || record->usage.cpu_ns > POOL_CPU_MAX_NS)
            return false;
        activity.kind = ACTIVITY_POOL_USAGE;
        activity.session.pool = event->key;
        activity.session.pool_cpu_ns = record->usage.cpu_ns;
        break;
    case EVENT_PROFILE:
        if (record->profile.news > PROFILE_REFUSED ||
            (record->profile.news != PROFILE_REFUSED &&
             !is_sane_time(reader, record->profile.origin_ns)))
            return false;
        if (reader->profiles)
            live_profiles_hear(reader->profiles, reader->pid, reader->foreign_tids,
                               &record->profile);
        return true;
    case EVENT_MEMORY:
        if (record->memory.moment == MEMORY_UNREADABLE ||
            record->memory.moment == MEMORY_TOO_SLOW) {
            reader->memory_problem =
                record->memory.moment == MEMORY_TOO_SLOW
                    ? "a process's heap took over 2 ms to add up, so it was not read again"
                    : "a process's allocator gives no total, as the malloc of glibc 2.33 and later "
                      "does";
            return true;
        }
        if (!read_memory(&record->memory, &activity))
            return false;
        break;
    case EVENT_PROBLEM:
        text_copy(reader->problem, sizeof reader->problem, record->bytes + sizeof *event);
        return true;
    default:
        return false;
    }
    sink->emit(sink->context, &activity);
    return true;
}

/* Returns the bytes that the record at `tail` takes up, or 0 if its size cannot be right. */
static uint32_t read_record(struct channel_reader *reader, const uint8_t *ring, uint32_t tail,
                            uint32_t unread, const struct activity_sink *sink)
{
    uint32_t offset = tail % CHANNEL_RING_BYTES, to_end = CHANNEL_RING_BYTES - offset;
    union record record;
    const size_t start_size = offsetof(struct event, time_ns);
    memcpy(record.bytes, ring + offset, start_size);
    if (record.event.kind == EVENT_PADDING)
        return to_end <= unread ? to_end : 0;

    uint32_t size = record.event.size, padded = channel_padded(size);
    if (size < sizeof record.event || size > CHANNEL_RECORD_MAX || padded > to_end ||
        padded > unread)
        return 0;
    memcpy(record.bytes + start_size, ring + offset + start_size, size - start_size);
    record.bytes[size] = '\0';
    if (!give_record(reader, &record, sink))
        reader->damaged++;
    return padded;
}

static void drain_ring(struct channel_reader *reader, uint32_t index, bool restate,
                       const struct activity_sink *sink)
{
    struct channel_ring *ring = &reader->channel->rings[index];
    uint32_t head = atomic_load_explicit(&ring->head, memory_order_acquire) & ~UINT32_C(7);
    uint32_t tail = reader->tails[index];
    if (head == tail && !restate)
        return;
    while (tail != head) {
        uint32_t unread = head - tail, taken = 0;
        if (unread <= CHANNEL_RING_BYTES)
            taken = read_record(reader, reader->channel->bytes[index], tail, unread, sink);
        if (!taken) {
            reader->damaged++;
            break;
        }
        tail += taken;
    }
    reader->tails[index] = head;
    atomic_store_explicit(&ring->tail, head, memory_order_release);
}

void channel_reader_drain(struct channel_reader *reader, const struct activity_sink *sink)
{
    struct channel *channel = reader->channel;
    bool was_full = channel_reader_is_filling(reader);
    if (was_full)
        channel->filling = 0;
    /* A ring also looks full once the program has written over its tail, so each is stated anew. */
    int64_t rings = was_full ? CHANNEL_RINGS : min_i64(channel->rings_used, CHANNEL_RINGS);
    for (uint32_t index = 0; index < rings; index++)
        drain_ring(reader, index, was_full, sink);

    for (int loss = 0; loss < LOSS_KINDS; loss++) {
        uint64_t total = channel->lost[loss], added = total - reader->lost_before[loss];
        reader->lost_before[loss] = total;
        if (added <= LOSS_MAX)
            reader->lost[loss] += (int64_t)added;
        else
            reader->damaged++;
    }
}

bool channel_reader_is_filling(const struct channel_reader *reader)
{
    return atomic_load_explicit(&reader->channel->filling, memory_order_relaxed) != 0;
}
