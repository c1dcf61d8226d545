#include "formats/etl.h"

#include <string.h>

#include "base/buffer.h"
#include "formats/kernel_event.h"

#define BUFFER_HAS_WIDE_CPU 0x20
#define BUFFER_IS_COMPRESSED 0x40
#define BUFFER_TYPES 16

/* A record's fourth byte. */
#define MARK_OF_EVENT 0xC0
#define MARK_OF_MESSAGE 0x90

#define FILETIME_PER_S INT64_C(10000000)
#define FILETIME_OF_1970 INT64_C(116444736000000000)
/* More would overflow in ticks_to_ns(). */
#define MAX_TICKS_PER_S INT64_C(9000000000)
#define MAX_SECONDS (INT64_C(1) << 31)

enum layout {
    LAYOUT_UNKNOWN,
    LAYOUT_SYSTEM,   /* SYSTEM_TRACE_HEADER; the compact one lacks its two CPU times */
    LAYOUT_PERFINFO, /* PERFINFO_TRACE_HEADER */
    LAYOUT_CLASSIC,  /* EVENT_TRACE_HEADER, and EVENT_INSTANCE_GUID_HEADER, which extends it */
    LAYOUT_EVENT,    /* EVENT_HEADER */
};

struct header_type {
    uint8_t layout, size, pointer_size;
};

/* By a record's third byte. Type 13 is an event that could not be written whole. */
static const struct header_type header_types[] = {
    [1] = {LAYOUT_SYSTEM, 32, 4},    [2] = {LAYOUT_SYSTEM, 32, 8},
    [3] = {LAYOUT_SYSTEM, 24, 4},    [4] = {LAYOUT_SYSTEM, 24, 8},
    [10] = {LAYOUT_CLASSIC, 48, 4},  [20] = {LAYOUT_CLASSIC, 48, 8},
    [11] = {LAYOUT_CLASSIC, 72, 4},  [21] = {LAYOUT_CLASSIC, 72, 8},
    [16] = {LAYOUT_PERFINFO, 16, 4}, [17] = {LAYOUT_PERFINFO, 16, 8},
    [18] = {LAYOUT_EVENT, 80, 4},    [19] = {LAYOUT_EVENT, 80, 8},
    [13] = {LAYOUT_EVENT, 80, 8},
};

static uint16_t u16(const uint8_t *bytes)
{
    return (uint16_t)little_endian_load(bytes, 2);
}

static uint32_t u32(const uint8_t *bytes)
{
    return (uint32_t)little_endian_load(bytes, 4);
}

static int64_t i64(const uint8_t *bytes)
{
    return (int64_t)little_endian_load(bytes, 8);
}

static size_t padded(size_t size)
{
    return (size + 7) & ~(size_t)7;
}

static struct guid guid_at(const uint8_t *bytes)
{
    struct guid guid = {u32(bytes), u16(bytes + 4), u16(bytes + 6), {0}};
    memcpy(guid.data4, bytes + 8, sizeof guid.data4);
    return guid;
}

bool etl_read_buffer(const uint8_t *bytes, size_t size, struct etl_buffer *buffer)
{
    if (size < ETL_BUFFER_HEADER_SIZE)
        return false;
    uint32_t stored_size = u32(bytes), saved_size = u32(bytes + 4), used_size = u32(bytes + 48);
    uint16_t flags = u16(bytes + 52);
    bool is_compressed = flags & BUFFER_IS_COMPRESSED;
    /* Merging adds events to the first buffer, and updates only the second of these two. */
    if (!used_size)
        used_size = saved_size;
    if (stored_size < ETL_BUFFER_HEADER_SIZE || stored_size > ETL_MAX_BUFFER_SIZE ||
        used_size < ETL_BUFFER_HEADER_SIZE || saved_size > used_size ||
        used_size > (is_compressed ? ETL_MAX_BUFFER_SIZE : stored_size) ||
        u16(bytes + 54) >= BUFFER_TYPES)
        return false;
    *buffer = (struct etl_buffer){
        .stored_size = stored_size,
        .event_bytes = used_size - ETL_BUFFER_HEADER_SIZE,
        .cpu = flags & BUFFER_HAS_WIDE_CPU ? u16(bytes + 40) : bytes[40],
        .is_compressed = is_compressed,
    };
    return true;
}

static struct header_type type_of(const uint8_t *bytes)
{
    bool is_known =
        (bytes[3] & MARK_OF_EVENT) == MARK_OF_EVENT && bytes[2] < COUNT_OF(header_types);
    return header_types[is_known ? bytes[2] : 0];
}

int64_t etl_peek_ticks(const uint8_t *bytes, size_t size)
{
    uint8_t layout = size >= 4 ? type_of(bytes).layout : LAYOUT_UNKNOWN;
    size_t offset = layout == LAYOUT_PERFINFO ? 8 : 16;
    return layout != LAYOUT_UNKNOWN && size >= offset + 8 ? i64(bytes + offset) : ETL_NO_TICKS;
}

static void read_ids(const uint8_t *bytes, struct etw_event *event)
{
    event->tid = (int32_t)u32(bytes);
    event->pid = (int32_t)u32(bytes + 4);
}

/* Returns where the payload starts, which is past `size` if the items do not fit. */
static size_t read_extended_items(const uint8_t *bytes, size_t at, size_t size,
                                  struct etw_event *event)
{
    enum {
        ITEM_HEADER_SIZE = 8,
        ITEM_SCHEMA = 11,
        ITEM_TRAITS = 12
    };
    for (bool more = true; more;) {
        if (at + ITEM_HEADER_SIZE > size)
            return SIZE_MAX;
        const uint8_t *item = bytes + at;
        size_t data_size = u16(item + 6);
        if (at + ITEM_HEADER_SIZE + data_size > size)
            return SIZE_MAX;
        if (u16(item + 2) == ITEM_SCHEMA) {
            event->schema = item + ITEM_HEADER_SIZE;
            event->schema_size = data_size;
        } else if (u16(item + 2) == ITEM_TRAITS) {
            event->provider_traits = item + ITEM_HEADER_SIZE;
            event->provider_traits_size = data_size;
        }
        more = u16(item + 4) & 1;
        at += ITEM_HEADER_SIZE + padded(data_size);
    }
    return at < size ? at : size;
}

/* This and the next return where the payload starts. */
static size_t read_header(const uint8_t *bytes, size_t size, struct header_type type,
                          struct etw_event *event)
{
    event->pointer_size = type.pointer_size;
    if (type.layout != LAYOUT_PERFINFO)
        read_ids(bytes + 8, event);
    if (type.layout == LAYOUT_SYSTEM || type.layout == LAYOUT_PERFINFO) {
        event->version = bytes[0];
        event->opcode = bytes[6];
        event->provider = kernel_provider_of(bytes[7], event->opcode);
        /* Hardware counters and a precise-event index may come between header and payload. */
        return type.size + 8 * (size_t)((bytes[1] & 7) + (bytes[1] >> 7));
    }
    event->provider = guid_at(bytes + 24);
    if (type.layout == LAYOUT_CLASSIC) {
        event->opcode = bytes[4];
        event->level = bytes[5];
        event->version = bytes[6];
        return type.size;
    }
    event->id = u16(bytes + 40);
    event->version = bytes[42];
    event->level = bytes[44];
    event->opcode = bytes[45];
    event->keywords = (uint64_t)i64(bytes + 48);
    return bytes[4] & 1 ? read_extended_items(bytes, type.size, size, event) : type.size;
}

/* MESSAGE_TRACE_HEADER, of WPP tracing. Its flags say which parts follow. */
static size_t read_message(const uint8_t *bytes, size_t size, struct etl_record *record)
{
    enum {
        SEQUENCE = 1,
        GUID = 2,
        COMPONENT = 4,
        TIME = 8 | 16,
        IDS = 32,
        NARROW = 64
    };
    uint16_t flags = u16(bytes + 6);
    size_t guid_offset = 8 + (flags & SEQUENCE ? 4 : 0);
    size_t guid_size = flags & GUID ? 16 : 0;
    size_t time_offset = guid_offset + (flags & COMPONENT ? 4 : guid_size);
    size_t ids_offset = time_offset + (flags & TIME ? 8 : 0);
    size_t payload_offset = ids_offset + (flags & IDS ? 8 : 0);
    if (payload_offset > size)
        return SIZE_MAX;
    record->event.id = u16(bytes + 4);
    record->event.pointer_size = flags & NARROW ? 4 : 8;
    if (time_offset - guid_offset == sizeof(struct guid))
        record->event.provider = guid_at(bytes + guid_offset);
    if (flags & TIME)
        record->ticks = i64(bytes + time_offset);
    if (flags & IDS)
        read_ids(bytes + ids_offset, &record->event);
    return payload_offset;
}

enum etl_status etl_read_record(const uint8_t *bytes, size_t size, struct etl_record *record)
{
    if (!size || (size >= 4 && u32(bytes) == UINT32_MAX))
        return ETL_END;
    if (size < 8)
        return ETL_DAMAGED;
    struct header_type type = type_of(bytes);
    bool is_message = (bytes[3] & (MARK_OF_EVENT | MARK_OF_MESSAGE)) == MARK_OF_MESSAGE;
    bool is_kernel = type.layout == LAYOUT_SYSTEM || type.layout == LAYOUT_PERFINFO;
    size_t own_size = u16(bytes + (is_kernel ? 4 : 0));
    if ((type.layout == LAYOUT_UNKNOWN && !is_message) || own_size < type.size || own_size > size)
        return ETL_DAMAGED;
    *record = (struct etl_record){.event = {.pid = -1, .tid = -1},
                                  .ticks = etl_peek_ticks(bytes, own_size),
                                  .size = padded(own_size)};
    size_t offset = is_message ? read_message(bytes, own_size, record)
                               : read_header(bytes, own_size, type, &record->event);
    if (offset > own_size)
        return ETL_DAMAGED;
    record->event.payload = bytes + offset;
    record->event.payload_size = own_size - offset;
    return ETL_RECORD;
}

/* 0 for what is no date between 1970 and 2106. */
static int64_t wall_ns_of(int64_t filetime)
{
    bool is_date = filetime > FILETIME_OF_1970 &&
                   (filetime - FILETIME_OF_1970) / FILETIME_PER_S < 2 * MAX_SECONDS;
    return is_date ? (filetime - FILETIME_OF_1970) * (NS_PER_S / FILETIME_PER_S) : 0;
}

bool etl_read_trace(const struct etl_record *record, struct etl_trace *trace)
{
    enum {
        CLOCK_COUNTER = 1,
        CLOCK_SYSTEM_TIME,
        CLOCK_CYCLES,
        MODE_CIRCULAR = 2
    };
    const struct etw_event *event = &record->event;
    const uint8_t *bytes = event->payload;
    /* Two pointers and a time zone come before the times. */
    size_t times_offset = padded(56 + 2 * (size_t)event->pointer_size + 172);
    if (kernel_group_of(&event->provider) != KERNEL_GROUP_TRACE || event->opcode != 0 ||
        event->payload_size < times_offset + 32)
        return false;
    const uint8_t *times = bytes + times_offset;
    *trace = (struct etl_trace){
        .start_ticks = record->ticks,
        .start_wall_ns = wall_ns_of(i64(times + 16)),
        .end_wall_ns = wall_ns_of(i64(bytes + 16)),
        .buffers_written = u32(bytes + 36),
        .events_lost = u32(bytes + 48),
        .buffers_lost = u32(times + 28),
        .cpu_count = u32(bytes + 12),
        .build = u32(bytes + 8),
        .major_version = bytes[4],
        .minor_version = bytes[5],
        .is_circular = u32(bytes + 32) & MODE_CIRCULAR,
    };
    uint32_t clock = u32(times + 24);
    if (clock == CLOCK_COUNTER)
        trace->ticks_per_s = i64(times + 8);
    else if (clock == CLOCK_SYSTEM_TIME)
        trace->ticks_per_s = FILETIME_PER_S;
    else if (clock == CLOCK_CYCLES)
        trace->ticks_per_s = (int64_t)u32(bytes + 52) * 1000000;
    return trace->ticks_per_s > 0 && trace->ticks_per_s <= MAX_TICKS_PER_S && record->ticks >= 0;
}

int64_t etl_clock_ns(const struct etl_clock *clock, int64_t ticks)
{
    if (ticks < 0 || clock->ticks_per_s <= 0)
        return UNKNOWN;
    int64_t since = ticks - clock->origin_ticks, distance = since < 0 ? -since : since;
    if (distance / clock->ticks_per_s >= MAX_SECONDS)
        return UNKNOWN;
    int64_t ns = ticks_to_ns(distance, clock->ticks_per_s);
    return max_i64(clock->origin_ns + (since < 0 ? -ns : ns), UNKNOWN);
}
