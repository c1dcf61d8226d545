#include "export/perfetto/packets.h"

#include <inttypes.h>
#include <string.h>

#include "base/text.h"

/* Tracks that are looked up by name have the top bit of their uuid set. */
#define FIRST_GROUP_UUID (UINT64_C(1) << 63)
#define NAME_BYTES (RECORD_TEXT_MAX + 1)

static void send_flagged(struct packets *packets, int64_t time_ns, unsigned flags)
{
    struct buffer *whole = &packets->whole;
    size_t packet = protobuf_begin(whole, TRACE_PACKET);
    if (time_ns != UNKNOWN)
        protobuf_integer(whole, PACKET_TIMESTAMP, time_ns);
    protobuf_unsigned(whole, PACKET_SEQUENCE, packets->sequence);
    protobuf_unsigned(whole, PACKET_FLAGS, flags);
    if (packets->interned.size)
        protobuf_bytes(whole, PACKET_INTERNED, packets->interned.bytes, packets->interned.size);
    buffer_add(whole, packets->body.bytes, packets->body.size);
    protobuf_end(whole, packet);
    packets->out_of_memory |= whole->failed || packets->body.failed || packets->interned.failed;
    if (!packets->out_of_memory)
        fwrite(whole->bytes, 1, whole->size, packets->stream);
    buffer_clear(whole);
    buffer_clear(&packets->body);
    buffer_clear(&packets->interned);
}

void packets_start_sequence(struct packets *packets)
{
    intern_free(&packets->texts);
    buffer_clear(&packets->interned);
    packets->sequence++;
    size_t defaults = protobuf_begin(&packets->body, PACKET_DEFAULTS);
    protobuf_unsigned(&packets->body, DEFAULTS_CLOCK, BUILTIN_MONOTONIC);
    protobuf_end(&packets->body, defaults);
    send_flagged(packets, UNKNOWN, FLAG_STATE_CLEARED);
}

void packets_send(struct packets *packets, int64_t time_ns)
{
    send_flagged(packets, time_ns, FLAG_NEEDS_STATE);
}

bool packets_are_fine(const struct packets *packets)
{
    return !packets->out_of_memory && !ferror(packets->stream);
}

void packets_free(struct packets *packets)
{
    buffer_free(&packets->body);
    buffer_free(&packets->interned);
    buffer_free(&packets->whole);
    intern_free(&packets->texts);
    intern_free(&packets->groups);
    map_free(&packets->tasks);
}

/* Numbers a text among those with its owner. True if it is new. */
static bool number_text(struct packets *packets, struct intern_table *table, uint64_t owner,
                        const char *text, uint64_t *number)
{
    char key[sizeof owner + NAME_BYTES];
    memcpy(key, &owner, sizeof owner);
    size_t known = table->list.count;
    *number =
        intern_add(table, key, sizeof owner + text_copy(key + sizeof owner, NAME_BYTES, text));
    packets->out_of_memory |= *number == INTERN_NONE;
    return *number == known;
}

uint64_t packets_intern(struct packets *packets, uint32_t field, const char *text, bool *is_new)
{
    uint64_t number;
    bool was_added = number_text(packets, &packets->texts, field, text, &number);
    if (was_added) {
        size_t entry = protobuf_begin(&packets->interned, field);
        protobuf_unsigned(&packets->interned, ENTRY_ID, number + 1);
        protobuf_text(&packets->interned, ENTRY_TEXT,
                      intern_value(&packets->texts, (uint32_t)number) + sizeof(uint64_t));
        protobuf_end(&packets->interned, entry);
    }
    if (is_new)
        *is_new = was_added;
    return number + 1;
}

static void describe_track(struct packets *packets, uint64_t uuid, uint64_t parent,
                           const char *name, const char *unit)
{
    struct buffer *body = &packets->body;
    char valid[NAME_BYTES];
    text_copy(valid, sizeof valid, name);
    size_t track = protobuf_begin(body, PACKET_TRACK);
    protobuf_unsigned(body, DESCRIPTOR_UUID, uuid);
    if (parent)
        protobuf_unsigned(body, DESCRIPTOR_PARENT, parent);
    protobuf_text(body, DESCRIPTOR_NAME, valid);
    if (unit) {
        size_t counter = protobuf_begin(body, DESCRIPTOR_COUNTER);
        if (strcmp(unit, "bytes") == 0)
            protobuf_unsigned(body, COUNTER_UNIT, UNIT_BYTES);
        else
            protobuf_text(body, COUNTER_UNIT_NAME, unit);
        protobuf_end(body, counter);
    }
    protobuf_end(body, track);
    packets_send(packets, UNKNOWN);
}

uint64_t packets_new_track(struct packets *packets, uint64_t parent, const char *name,
                           const char *unit)
{
    describe_track(packets, ++packets->track_count, parent, name, unit);
    return packets->track_count;
}

uint64_t packets_group_track(struct packets *packets, uint64_t parent, const char *name)
{
    uint64_t number;
    if (number_text(packets, &packets->groups, parent, name, &number))
        describe_track(packets, FIRST_GROUP_UUID + number, parent, name, NULL);
    return FIRST_GROUP_UUID + number;
}

static uint64_t track_of_task(struct packets *packets, int32_t pid, int32_t tid)
{
    uint64_t uuid = (uintptr_t)map_get(&packets->tasks, task_names_key(pid, tid));
    if (uuid)
        return uuid;
    uuid = ++packets->track_count;
    packets->out_of_memory |=
        !map_put(&packets->tasks, task_names_key(pid, tid), (void *)(uintptr_t)uuid);
    struct buffer *body = &packets->body;
    const char *name = task_names_get(packets->names, pid, tid);
    size_t track = protobuf_begin(body, PACKET_TRACK);
    protobuf_unsigned(body, DESCRIPTOR_UUID, uuid);
    size_t task = protobuf_begin(body, tid ? DESCRIPTOR_THREAD : DESCRIPTOR_PROCESS);
    protobuf_integer(body, TASK_PID, pid);
    if (tid)
        protobuf_integer(body, TASK_TID, tid);
    if (*name)
        protobuf_text(body, tid ? TASK_THREAD_NAME : TASK_PROCESS_NAME, name);
    protobuf_end(body, task);
    protobuf_end(body, track);
    packets_send(packets, UNKNOWN);
    return uuid;
}

uint64_t packets_task_track(struct packets *packets, int64_t pid, int64_t tid)
{
    bool has_thread = tid > 0 && tid <= INT32_MAX;
    if (pid > 0 && pid <= INT32_MAX) {
        uint64_t process = track_of_task(packets, (int32_t)pid, 0);
        return has_thread ? track_of_task(packets, (int32_t)pid, (int32_t)tid) : process;
    }
    uint64_t program = packets_group_track(packets, 0, "Program");
    char name[32];
    snprintf(name, sizeof name, "thread %" PRId64, tid);
    return has_thread ? packets_group_track(packets, program, name) : program;
}

void packets_event(struct packets *packets, uint64_t track, int type, int64_t time_ns,
                   const void *fields, size_t size)
{
    struct buffer *body = &packets->body;
    size_t event = protobuf_begin(body, PACKET_EVENT);
    protobuf_integer(body, EVENT_TYPE, type);
    protobuf_unsigned(body, EVENT_TRACK, track);
    if (size)
        buffer_add(body, fields, size);
    protobuf_end(body, event);
    packets_send(packets, time_ns);
}

void packets_counter(struct packets *packets, uint64_t track, int64_t time_ns, double value)
{
    struct buffer *body = &packets->body;
    size_t event = protobuf_begin(body, PACKET_EVENT);
    protobuf_integer(body, EVENT_TYPE, TYPE_COUNTER);
    protobuf_unsigned(body, EVENT_TRACK, track);
    protobuf_double(body, EVENT_COUNTER_VALUE, value);
    protobuf_end(body, event);
    packets_send(packets, time_ns);
}
