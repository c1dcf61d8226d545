/*
 * The parts of an .etl file: a series of buffers, each a header and then one CPU's events. The
 * first event of the first buffer describes the trace.
 */
#pragma once

#include "formats/etw_event.h"

#define ETL_BUFFER_HEADER_SIZE 72
/* Four times what Windows allows. */
#define ETL_MAX_BUFFER_SIZE ((uint32_t)64 << 20)

struct etl_buffer {
    uint32_t stored_size; /* in the file, with its header */
    uint32_t event_bytes; /* once unpacked, without its header */
    uint16_t cpu;
    bool is_compressed; /* with XPRESS, from the end of its header on */
};

/* False if the bytes do not begin with a sound header. */
bool etl_read_buffer(const uint8_t *bytes, size_t size, struct etl_buffer *buffer);

/* For an event with no time stamp. */
#define ETL_NO_TICKS INT64_MIN

struct etl_record {
    struct etw_event event; /* without its time and CPU */
    int64_t ticks;
    size_t size; /* up to the next record, so its padding may lie past the bytes */
};

enum etl_status {
    ETL_RECORD,
    ETL_END, /* no bytes, or the filler after a buffer's last event */
    ETL_DAMAGED,
};

enum etl_status etl_read_record(const uint8_t *bytes, size_t size, struct etl_record *record);

/* A record's time stamp lies within this many bytes. */
#define ETL_PEEK_SIZE 24
/* The time stamp of the record that the bytes begin, or ETL_NO_TICKS. */
int64_t etl_peek_ticks(const uint8_t *bytes, size_t size);

/* TRACE_LOGFILE_HEADER. */
struct etl_trace {
    int64_t start_ticks, ticks_per_s;
    int64_t start_wall_ns, end_wall_ns; /* since 1970; the end is 0 if the trace was not stopped */
    uint32_t buffers_written, events_lost, buffers_lost;
    uint32_t cpu_count, build;
    uint8_t major_version, minor_version;
    bool is_circular; /* buffers were written over earlier ones */
};

/* False if the record is no trace header, or names no clock that can be used. */
bool etl_read_trace(const struct etl_record *record, struct etl_trace *trace);

/* Puts a trace's time stamps on the timeline's clock. */
struct etl_clock {
    int64_t ticks_per_s;
    int64_t origin_ticks, origin_ns; /* one moment, on both */
};

/* UNKNOWN for a time that is decades from the origin, or before the timeline begins. */
int64_t etl_clock_ns(const struct etl_clock *clock, int64_t ticks);
