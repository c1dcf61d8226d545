/* What the text and the Markdown of a comparison both say. */
#pragma once

#include "analysis/gate.h"
#include "base/units.h"
#include "export/page.h"

#define COMPARISON_OPERATORS_SHOWN 10

struct change_cells {
    struct quantity before, after, percent, interval;
    const char *verdict;
};

struct change_cells comparison_cells(const struct change *change, enum key_unit unit);
struct phrase comparison_side_words(const struct side *side);
struct phrase comparison_pair_title(const struct model_pair *pair);
struct phrase comparison_runs_words(const struct model_pair *pair);
/* What the intervals cover. */
struct phrase comparison_method_words(const struct comparison *comparison);

const char *gate_result_name(enum gate_result result);
/* Such as "p95>10% on a.onnx: +24.0% (+15.1% to +33.6%)". */
struct phrase gate_verdict_words(const struct gate *gate, const struct gate_verdict *verdict);
