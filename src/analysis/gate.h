/* The conditions of --fail-if, such as "p95>10%" and "encoder.onnx:p95>20ms", and their verdicts.
 */
#pragma once

#include "analysis/comparison.h"

#define GATE_CONDITIONS_MAX 64

struct summary;

struct gate_condition {
    char text[STEADY_NAME_BYTES], model[STEADY_NAME_BYTES]; /* no model means each one */
    enum key_figure key;
    double limit; /* in percent, or in the figure's unit */
};

enum gate_result {
    GATE_PASSED,
    GATE_NOISE, /* past the limit, but noise explains the change */
    GATE_FAILED,
    GATE_ERROR,
};

/* One condition on one model. */
struct gate_verdict {
    const struct gate_condition *condition;
    const char *model; /* NULL for the program's memory */
    enum gate_result result;
    struct change change; /* an absolute figure has `after` alone */
    struct error why;     /* of GATE_ERROR */
};

/* Start with all zeros, and set `is_relative`. */
struct gate {
    bool is_relative; /* its limits are changes in percent */
    ARRAY(struct gate_condition) conditions;
    ARRAY(struct gate_verdict) verdicts;
};

/* Adds conditions that commas part. */
bool gate_parse(struct gate *gate, const char *text, struct error *error);
/* Both are false when out of memory. The verdicts point into what was judged. */
bool gate_judge_comparison(struct gate *gate, const struct comparison *comparison);
bool gate_judge_summary(struct gate *gate, const struct summary *summary);
/* The worst of the verdicts. */
enum gate_result gate_outcome(const struct gate *gate);
void gate_free(struct gate *gate);
