/* A slow inference as an OTLP span. */
#pragma once

#include "analysis/totals.h"
#include "base/buffer.h"

struct otlp_span_ids {
    uint64_t trace[2], span;
};

/* Adds one item of a request: the root of a trace of its own. */
void otlp_span_add(struct buffer *out, const struct slow_inference *inference,
                   const struct otlp_span_ids *ids);
