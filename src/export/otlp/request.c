#include "export/otlp/request.h"

#include <stdio.h>

/* Field numbers, from opentelemetry-proto's common.proto, metrics.proto and trace.proto. */
enum {
    PAIR_KEY = 1,
    PAIR_VALUE = 2,
    VALUE_STRING = 1,
    VALUE_INT = 3,
    VALUE_DOUBLE = 4,
    REQUEST_GROUP = 1,
    GROUP_RESOURCE = 1,
    GROUP_SCOPED = 2,
    SCOPED_SCOPE = 1,
    SCOPE_NAME = 1,
    SCOPE_VERSION = 2,
};

/* The labels that OpenTelemetry has a name for. */
static const char *const conventional_keys[TOTAL_LABELS] = {
    [LABEL_CONTAINER] = "container.id",
    [LABEL_CONTAINER_NAME] = "container.name",
    [LABEL_POD] = "k8s.pod.name",
    [LABEL_POD_UID] = "k8s.pod.uid",
    [LABEL_NAMESPACE] = "k8s.namespace.name",
    [LABEL_DEVICE] = "hw.id",
    [LABEL_DEVICE_KIND] = "hw.type",
    [LABEL_DEVICE_NAME] = "hw.name",
};

struct open_pair {
    size_t pair, value;
};

static struct open_pair begin_pair(struct buffer *out, uint32_t field, const char *key)
{
    size_t pair = protobuf_begin(out, field);
    protobuf_text(out, PAIR_KEY, key);
    return (struct open_pair){pair, protobuf_begin(out, PAIR_VALUE)};
}

static void end_pair(struct buffer *out, struct open_pair open)
{
    protobuf_end(out, open.value);
    protobuf_end(out, open.pair);
}

void otlp_text_attribute(struct buffer *out, uint32_t field, const char *key, const char *value)
{
    if (!value || !*value)
        return;
    struct open_pair open = begin_pair(out, field, key);
    protobuf_text(out, VALUE_STRING, value);
    end_pair(out, open);
}

void otlp_integer_attribute(struct buffer *out, uint32_t field, const char *key, int64_t value)
{
    struct open_pair open = begin_pair(out, field, key);
    protobuf_integer(out, VALUE_INT, value);
    end_pair(out, open);
}

void otlp_double_attribute(struct buffer *out, uint32_t field, const char *key, double value)
{
    struct open_pair open = begin_pair(out, field, key);
    protobuf_double(out, VALUE_DOUBLE, value);
    end_pair(out, open);
}

void otlp_label_attributes(struct buffer *out, uint32_t field, const char *const *labels)
{
    for (enum total_label label = 0; label < TOTAL_LABELS; label++) {
        if (!labels[label])
            continue;
        char own_key[64];
        snprintf(own_key, sizeof own_key, "inferspy.%s", total_label_name(label));
        const char *key = conventional_keys[label];
        otlp_text_attribute(out, field, key ? key : own_key, labels[label]);
    }
}

struct otlp_request otlp_request_begin(struct buffer *out, const struct buffer *resource)
{
    struct otlp_request request = {.resource = protobuf_begin(out, REQUEST_GROUP)};
    protobuf_bytes(out, GROUP_RESOURCE, resource->bytes, resource->size);
    request.scope = protobuf_begin(out, GROUP_SCOPED);
    size_t scope = protobuf_begin(out, SCOPED_SCOPE);
    protobuf_text(out, SCOPE_NAME, "inferspy");
    protobuf_text(out, SCOPE_VERSION, INFERSPY_VERSION);
    protobuf_end(out, scope);
    return request;
}

void otlp_request_end(struct buffer *out, struct otlp_request request)
{
    protobuf_end(out, request.scope);
    protobuf_end(out, request.resource);
}
