/* Sums processes into the totals of their targets. A process's tracks may come before it does, and
 * samples come track by track, so each chunk's are gathered first and settled at its end. */
#pragma once

#include "analysis/total_rows.h"
#include "timeline/metrics.h"

struct total_process;

/* Start with all zeros, and `rows` set. */
struct total_processes {
    struct total_rows *rows;
    char default_target[TOTALS_LABEL_BYTES];
    bool parents_inherit_io; /* Linux adds a child's I/O to the parent that reaps it */
    int64_t cpu_count;
    ARRAY(struct total_process *) list;
    struct map by_pid;
    ARRAY(struct total_change) changes;
};

/* The process with this pid, which stays until it is let go. NULL when out of memory. */
struct total_process *total_process_hold(struct total_processes *all, int64_t pid);
void total_process_let_go(struct total_processes *all, struct total_process *process);
/* It may be called again with new labels. False when out of memory. */
bool total_process_define(struct total_processes *all, struct total_process *process,
                          const struct process_definition *definition);
void total_process_end(struct total_processes *all, struct total_process *process);
/* Its target's row; NULL until it is defined. */
struct total_row *total_process_target(const struct total_process *process);
/* The row for a process that may be gone or undefined: then `target`, or if that is "" the
 * default. NULL when out of memory. */
struct total_row *total_processes_target(struct total_processes *all, int64_t pid,
                                         const char *target);

/* False for a metric that is not summed. */
bool total_process_takes(enum metric metric);
/* `previous` is the track's sample before; its value is UNKNOWN for the first. False when out of
 * memory. */
bool total_process_sample(struct total_processes *all, struct total_process *process,
                          enum metric metric, const struct track_definition *track,
                          struct sample previous, struct sample sample);
bool total_process_end_track(struct total_processes *all, struct total_process *process,
                             enum metric metric, struct sample last, int64_t time_ns);

/* Call it after each chunk. */
void total_processes_settle(struct total_processes *all);
/* Forgets every process, once nothing holds one. */
void total_processes_clear(struct total_processes *all);
