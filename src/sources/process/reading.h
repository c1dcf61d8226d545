/* One process's counters: the part of the process source that each OS provides. */
#pragma once

#include "sources/source.h"
#include "timeline/metrics.h"

/* What a reading should refresh. */
enum reading_parts {
    READ_SIZES = 0, /* of its memory: every reading has these */
    READ_CPU = 1 << 0,
    READ_DETAILS = 1 << 1, /* name, parent, threads, faults and I/O; on Windows, handles */
    READ_ALL = READ_CPU | READ_DETAILS,
};

enum process_life {
    PROCESS_ALIVE,
    PROCESS_ZOMBIE, /* it has ended, and all parts were read one last time */
    PROCESS_GONE,   /* nothing was read */
};

struct process_reading {
    /* The latest of each, or UNKNOWN. */
    int64_t values[METRIC_COUNT];
    /* What descendants that are gone have left to it, beyond `values`. */
    int64_t inherited[METRIC_COUNT];
    bool inherits; /* its children's counters become its own when they go */
    int32_t parent_pid;
    char name[64];
};

struct process_reader;

/* NULL if the process is gone or cannot be read. */
struct process_reader *process_reader_open(const struct source_context *context, int32_t pid);
enum process_life process_reader_read(struct process_reader *reader, enum reading_parts parts,
                                      struct process_reading *reading);
void process_reader_close(struct process_reader *reader);

void process_reader_probe(const struct probe_sink *sink);
/* How stale the OS lets a running thread's CPU time get. */
int64_t process_reader_cpu_step_ns(void);
/* How often READ_DETAILS can be afforded, with that many threads in all. */
int64_t process_reader_details_period_ns(const struct source_context *context, int64_t threads);
extern const char process_reader_name[];
