/* One recording's figures once its models are warm, each with its uncertainty. */
#pragma once

#include "analysis/estimate.h"
#include "analysis/key_figures.h"
#include "analysis/range.h"
#include "base/array.h"
#include "base/map.h"

#define STEADY_MODELS_MAX 1024
#define STEADY_OPERATOR_TYPES_MAX 256
#define STEADY_NAME_BYTES 512

struct steady_options {
    int64_t from_ns, to_ns; /* as in analysis_options */
    int64_t warm_up_runs;   /* of each session; UNKNOWN for the usual rule */
};

struct steady_operator {
    struct block_sum blocks[ESTIMATE_BLOCKS]; /* self time, and profiled runs */
    char type[];
};

/* From the first moment to the last, of `count` things. */
struct extent {
    int64_t count, first_ns, last_ns;
};

struct steady_model {
    struct definition *first;     /* its first session */
    char name[STEADY_NAME_BYTES]; /* with as much of its path as tells it from the others */
    char inputs[128];             /* the shapes that most warm runs had, if most had the same */
    int64_t succeeded, failed, warm;
    struct estimate figures[KEY_RSS];
    ARRAY(struct steady_operator *) operators;

    /* For the reading. */
    int64_t cold, seen, to_skip, to_take, inputs_lead, inputs_runs;
    bool keeps_cold;
    struct extent warm_time, profiled;
    struct histogram latency_ns[ESTIMATE_BLOCKS];
    struct block_sum cpu_ns[ESTIMATE_BLOCKS], joules[ESTIMATE_BLOCKS];
    double profiled_runs[ESTIMATE_BLOCKS];
    struct map operators_by_type;
};

/* Start with all zeros. */
struct steady {
    const char *path;
    char machine[128];
    bool is_complete;
    ARRAY(struct steady_model *) models; /* those with an inference */
    struct estimate rss;
};

/* Reads the file several times. The caller frees `steady`, also after a failure. */
bool steady_read(struct steady *steady, const char *path, const struct steady_options *options,
                 struct error *error);
/* Self time for each inference: 0 if no such operator ran, and unknown without a profile. */
struct estimate steady_operator_ns(const struct steady_model *model, const char *type);
void steady_free(struct steady *steady);
