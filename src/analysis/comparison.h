/* What changed from the recordings of side A to those of side B. */
#pragma once

#include "analysis/steady.h"

#define COMPARISON_RECORDINGS_MAX 64
#define COMPARISON_DRIFT_PERCENT 3
#define COMPARISON_NOTE_BYTES 1024

enum {
    SIDE_A,
    SIDE_B,
    SIDES
};

struct side {
    size_t count;
    struct steady recordings[COMPARISON_RECORDINGS_MAX];
};

/* A model's name on each side. */
struct renaming {
    char names[SIDES][STEADY_NAME_BYTES];
};

struct operator_change {
    const char *type;
    struct change ns;
};

struct model_pair {
    /* In each side's first recording that has it; NULL if none does. */
    const struct steady_model *models[SIDES];
    int64_t warm[SIDES], left_out[SIDES], failed[SIDES];
    struct change figures[KEY_RSS];
    ARRAY(struct operator_change) operators; /* largest difference first */
};

struct comparison_note {
    char text[COMPARISON_NOTE_BYTES];
};

/* Start with all zeros, and fill in the first three. */
struct comparison {
    struct side sides[SIDES];
    ARRAY(struct renaming) renamings;
    double drift_percent;

    ARRAY(struct model_pair) pairs; /* also of the models that only one side has */
    struct change rss;
    ARRAY(struct comparison_note) notes; /* what could make it misleading */
};

/* It is an error if the sides have no model in common. */
bool comparison_make(struct comparison *comparison, struct error *error);
/* Says why a figure has no change. `pair` is NULL for KEY_RSS. */
void comparison_why_missing(const struct comparison *comparison, const struct model_pair *pair,
                            enum key_figure key, struct error *why);
void comparison_free(struct comparison *comparison);

static inline bool model_pair_is_whole(const struct model_pair *pair)
{
    return pair->models[SIDE_A] && pair->models[SIDE_B];
}

static inline const char *model_pair_name(const struct model_pair *pair)
{
    return pair->models[pair->models[SIDE_A] ? SIDE_A : SIDE_B]->name;
}
