/* Lifetime totals, for exporters: taken from chunks as they arrive, so they outlast the ring and
 * each recording. Their number is bounded. This takes no lock: see server/shared_totals.h. */
#pragma once

#include "analysis/total_kinds.h"
#include "timeline/records.h"

/* Past a limit, what is new is counted under TOTALS_OVERFLOW. What has had no process or session
 * for TOTALS_LINGER_NS gives way first, and a container's series then go in any case. */
#define TOTALS_MAX_TARGETS 64 /* a target counts once for each of its containers */
#define TOTALS_MAX_MODELS 256 /* a model counts once for each target and provider */
#define TOTALS_MAX_OTHERS 512 /* the series of devices, of the machine and of our health */
#define TOTALS_OVERFLOW "(other)"
#define TOTALS_LINGER_NS (15 * (60 * NS_PER_S))
#define TOTALS_LABEL_BYTES 128
/* With more, the one that has been away longest is forgotten. */
#define TOTALS_MAX_READERS 8

/* The upper bounds of the latency histogram, in ns. One more bucket takes what is slower. */
#define TOTALS_BOUNDS 31
extern const int64_t totals_bounds_ns[TOTALS_BOUNDS];

struct total_histogram {
    uint64_t count;
    uint64_t buckets[TOTALS_BOUNDS + 1]; /* each by itself, not cumulative */
};

struct total {
    enum total_kind kind;
    const char *labels[TOTAL_LABELS]; /* valid UTF-8, never ""; NULL for those that it lacks */
    int64_t since_wall_ns;            /* when it began to count */
    double value;                     /* in its kind's unit; a histogram's sum */
    const struct total_histogram *histogram; /* NULL for the other types */
};

/* A copy that shares nothing with the totals. What was not measured is left out. */
struct totals_snapshot {
    const struct total *items; /* in the order of their kinds */
    size_t count;
    int64_t wall_ns; /* when it was taken */
    struct totals_storage *storage;
};

/* An inference that has ended, and was slow. All of it is valid only during the call. */
struct slow_inference {
    const struct span *span;
    const struct session_definition *session;
    const char *const *labels; /* as its histogram's: TOTAL_LABELS of them */
    int64_t start_wall_ns, end_wall_ns;
};

typedef void slow_inference_hook(void *context, const struct slow_inference *inference);

struct totals;

/* NULL when out of memory. */
struct totals *totals_create(int64_t wall_ns);
/* Takes NULL. */
void totals_destroy(struct totals *totals);

/* Ends any recording and expects another, whose processes belong to `target` unless they name
 * their own. False when out of memory. */
bool totals_begin(struct totals *totals, const char *target);
/* Gives a target its series before it has a process, so that one that never starts shows as 0. */
void totals_expect(struct totals *totals, const char *target);
/* Takes that recording's next chunk. */
void totals_feed(struct totals *totals, const uint8_t *chunk, size_t size);

/* totals_feed() calls `hook` for each inference that took at least `bound_ns`. NULL for none. */
void totals_on_slow(struct totals *totals, int64_t bound_ns, slow_inference_hook *hook,
                    void *context);

/* For health that is not on the timeline: adds to a counter, or sets a gauge, in its kind's unit.
 * `what` is its LABEL_WHAT, or NULL. */
void totals_report(struct totals *totals, enum total_kind kind, const char *what, double value);

/* Peaks are those since this reader's last snapshot; for a new reader, since anybody's.
 * False when out of memory. Free the snapshot either way. */
bool totals_take(struct totals *totals, const char *reader, int64_t wall_ns,
                 struct totals_snapshot *snapshot);
void totals_snapshot_free(struct totals_snapshot *snapshot);
