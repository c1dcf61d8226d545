#include "export/otlp/spans.h"

#include <stdio.h>

#include "export/otlp/request.h"

/* Field numbers and values, from opentelemetry-proto's trace.proto. */
enum {
    FIELD_TRACE_ID = 1,
    FIELD_SPAN_ID = 2,
    FIELD_NAME = 5,
    FIELD_KIND = 6,
    FIELD_START = 7,
    FIELD_END = 8,
    FIELD_ATTRIBUTE = 9,
    FIELD_STATUS = 15,
    STATUS_MESSAGE = 2,
    STATUS_CODE = 3,
    KIND_INTERNAL = 1,
    CODE_ERROR = 2,
};

static void add_seconds(struct buffer *out, const char *key, int64_t ns)
{
    if (ns != UNKNOWN)
        otlp_double_attribute(out, FIELD_ATTRIBUTE, key, (double)ns / NS_PER_S);
}

static void add_attributes(struct buffer *out, const struct slow_inference *inference)
{
    const struct span *span = inference->span;
    const struct session_definition *session = inference->session;
    otlp_label_attributes(out, FIELD_ATTRIBUTE, inference->labels);
    if (session->pid > 0)
        otlp_integer_attribute(out, FIELD_ATTRIBUTE, "process.pid", session->pid);
    if (span->tid > 0)
        otlp_integer_attribute(out, FIELD_ATTRIBUTE, "thread.id", span->tid);
    otlp_text_attribute(out, FIELD_ATTRIBUTE, "inferspy.runtime.version", session->runtime_version);
    otlp_text_attribute(out, FIELD_ATTRIBUTE, "inferspy.inference.inputs", span->inputs);
    add_seconds(out, "inferspy.inference.thread.cpu_time", span->thread_cpu_ns);
    add_seconds(out, "inferspy.inference.thread.wait_time", span->thread_wait_ns);
    add_seconds(out, "inferspy.inference.pool.cpu_time", span->pool_cpu_ns);
    add_seconds(out, "inferspy.inference.pool.wait_time", span->pool_wait_ns);
}

static void add_failure(struct buffer *out, const struct span *span)
{
    bool has_returned = span->outcome == OUTCOME_FAILED;
    otlp_text_attribute(out, FIELD_ATTRIBUTE, "error.type", has_returned ? "failed" : "unfinished");
    size_t status = protobuf_begin(out, FIELD_STATUS);
    protobuf_text(out, STATUS_MESSAGE,
                  has_returned ? span->error : "its process or the recording ended first");
    protobuf_unsigned(out, STATUS_CODE, CODE_ERROR);
    protobuf_end(out, status);
}

void otlp_span_add(struct buffer *out, const struct slow_inference *inference,
                   const struct otlp_span_ids *ids)
{
    const char *model = inference->labels[LABEL_MODEL];
    char name[sizeof "inference " + TOTALS_LABEL_BYTES];
    snprintf(name, sizeof name, "inference%s%s", model ? " " : "", model ? model : "");
    size_t item = protobuf_begin(out, OTLP_ITEM);
    protobuf_bytes(out, FIELD_TRACE_ID, ids->trace, sizeof ids->trace);
    protobuf_bytes(out, FIELD_SPAN_ID, &ids->span, sizeof ids->span);
    protobuf_text(out, FIELD_NAME, name);
    protobuf_unsigned(out, FIELD_KIND, KIND_INTERNAL);
    protobuf_fixed64(out, FIELD_START, (uint64_t)inference->start_wall_ns);
    protobuf_fixed64(out, FIELD_END, (uint64_t)inference->end_wall_ns);
    add_attributes(out, inference);
    if (inference->span->outcome != OUTCOME_OK)
        add_failure(out, inference->span);
    protobuf_end(out, item);
}
