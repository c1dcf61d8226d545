/* What lately went on around the runs, as far as it can delay one. An unknown double is NAN. */
#pragma once

#include "analysis/devices.h"

#define RIVALS_KEPT 16

/* Another process that was busy while runs waited for a CPU. */
struct rival {
    int64_t pid;
    char name[32];
    double cpu_ns, seen_ns; /* their ratio is the cores that it used */
    /* The most that the target's threads can have waited. Where the OS does not count that, it is
     * INFINITY if all CPUs were busy, and otherwise 0. */
    double wait_ns; /* its part of the runs' waiting */
};

/* One that is all zeros is empty. When it is full, the least of them gives way. */
struct rivals {
    size_t count;
    struct rival items[RIVALS_KEPT];
};

struct rival_reading {
    struct interval cpu;
    int64_t latest_end_ns; /* of this reading and all before it, which are not quite in order */
    int64_t pid;
    char name[32];
};

/* One that is all zeros is empty. */
struct surroundings {
    struct tally wait, throttled, faults, major_faults, machine_cpu;
    int64_t cpu_count;
    ARRAY(struct rival_reading) rivals;
    int64_t forgotten_ns;
};

/* A stretch of time, seen through the readings that enclose it. */
struct meanwhile {
    double wait_ns;
    double throttled_share;               /* of that waiting */
    double faults, major_faults;          /* of the whole target */
    double faults_ns;                     /* how long those readings are apart */
    double device_busy, device_throttled; /* shares of the time; busy with others' work */
};

/* Call with each track's samples, before its series takes them. False when out of memory. */
bool surroundings_add(struct surroundings *surroundings, enum metric metric,
                      const struct track_definition *track, struct series *series,
                      const struct sample *samples, size_t count);
/* Drops what is too old to matter. */
void surroundings_advance(struct surroundings *surroundings, const device_list *devices,
                          int64_t now_ns);
void surroundings_free(struct surroundings *surroundings);

/* `devices` is NULL for a run that cannot have used one. */
struct meanwhile surroundings_during(const struct surroundings *surroundings,
                                     const device_list *devices, int64_t start_ns, int64_t end_ns);
/* Divides `stretch->amount` of waiting among the processes that were busy then, but for `pid`. */
void surroundings_blame(const struct surroundings *surroundings, const struct interval *stretch,
                        int64_t pid, struct rivals *rivals);
/* Puts first the one with the largest part. */
void rivals_sort(struct rivals *rivals);
