/* What OTLP's requests for metrics and for spans share. A failure shows on the buffer. */
#pragma once

#include "analysis/total_kinds.h"
#include "base/protobuf.h"

/* Each adds a KeyValue as `field`. Text must be valid UTF-8, and is left out if NULL or "". */
void otlp_text_attribute(struct buffer *out, uint32_t field, const char *key, const char *value);
void otlp_integer_attribute(struct buffer *out, uint32_t field, const char *key, int64_t value);
void otlp_double_attribute(struct buffer *out, uint32_t field, const char *key, double value);
/* `labels` has TOTAL_LABELS entries. */
void otlp_label_attributes(struct buffer *out, uint32_t field, const char *const *labels);

/* The field of a Resource's attributes, and that of a request's metrics or spans. */
#define OTLP_RESOURCE_ATTRIBUTE 1
#define OTLP_ITEM 2

struct otlp_request {
    size_t resource, scope;
};

/* The items go between these two. `resource` holds the fields of a Resource. */
struct otlp_request otlp_request_begin(struct buffer *out, const struct buffer *resource);
void otlp_request_end(struct buffer *out, struct otlp_request request);
