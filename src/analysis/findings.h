/* What is worth changing, from a finished summary. docs/findings.md gives each rule. */
#pragma once

#include "base/common.h"

#define FINDINGS_SHOWN 4
#define FINDING_TEXT_BYTES 768

struct model;
struct summary;

struct finding {
    const char *id;
    const struct model *model; /* NULL if it is about the whole program */
    /* The share, from 0 to 1, that is lost of what `cost_of` names, such as "CPU time". */
    double cost;
    const char *cost_of;
    char evidence[FINDING_TEXT_BYTES], advice[FINDING_TEXT_BYTES];
};

/* Costliest first, and one for each id at most. */
struct findings {
    size_t count;
    struct finding items[FINDINGS_SHOWN];
};

void findings_draw(struct findings *findings, const struct summary *summary);

/*
 * A rule gets a finding that is empty but for its id and model. If the evidence is enough, it fills
 * in the cost, evidence and advice, and returns true. The table in findings.c says whether it is
 * asked once, with no model, or for each model, of which the costliest is kept.
 */
typedef bool finding_rule(const struct summary *summary, struct finding *finding);

/* Each adds words as they are given. What does not fit is left off. */
void finding_say(struct finding *finding, const char *format, ...) PRINTF_LIKE(2, 3);
void finding_advise(struct finding *finding, const char *format, ...) PRINTF_LIKE(2, 3);

/* The name of the finding's model, cut to a length that leaves room for the rest. */
struct finding_name {
    char text[96];
};

struct finding_name finding_model_name(const struct model *model);

/* The time that all models' successful inferences took. */
double findings_inference_ns(const struct summary *summary);
