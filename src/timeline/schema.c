#include "timeline/schema.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

#define NAME_AMONG(value, ...)                                                                     \
    static const char *const names[] = {__VA_ARGS__};                                              \
    return (value) >= 0 && (value) < (int64_t)COUNT_OF(names) ? names[value] : "unknown"

const char *track_kind_name(int64_t kind)
{
    NAME_AMONG(kind, "gauge", "counter");
}

const char *track_scope_name(int64_t scope)
{
    NAME_AMONG(scope, "system", "cgroup", "target", "process", "thread", "session", "collector",
               "device", "device_share");
}

const char *span_kind_name(int64_t kind)
{
    NAME_AMONG(kind, "session_creation", "inference", "session_release");
}

const char *span_outcome_name(int64_t outcome)
{
    NAME_AMONG(outcome, "ok", "failed", "unfinished");
}

const char *span_attribution_name(int64_t attribution)
{
    NAME_AMONG(attribution, "exact", "shared", "estimated", "none");
}

const char *span_call_name(int64_t call)
{
    NAME_AMONG(call, "sync", "async", "bound");
}

const char *note_kind_name(int64_t kind)
{
    NAME_AMONG(kind, "dropped", "target_exit", "target_signal", "target_running", "target_gone",
               "profile_incomplete", "profile_repaired", "root_ended", "snapshot", "rate_change");
}

const char *mark_kind_name(int64_t kind)
{
    NAME_AMONG(kind, "chat_response", "user");
}

/* A field's place in its table is its place in the file. */
#define OFFSET(kind, name)                                                                         \
    (offsetof(struct definition, kind) + offsetof(struct kind##_definition, name))
#define FIELD(kind, name, is_text, value_name)                                                     \
    {                                                                                              \
#name, is_text, OFFSET(kind, name), value_name, false                                      \
    }
#define NUMBER(kind, name) FIELD(kind, name, false, NULL)
#define TEXT(kind, name) FIELD(kind, name, true, NULL)

static const struct field recording_fields[] = {
    TEXT(recording, version),      TEXT(recording, os),           TEXT(recording, os_release),
    TEXT(recording, architecture), NUMBER(recording, cpu_count),  NUMBER(recording, start_ns),
    NUMBER(recording, hz),         NUMBER(recording, target_pid), TEXT(recording, thread_source),
};

static const struct field process_fields[] = {
    NUMBER(process, pid),  NUMBER(process, parent_pid), TEXT(process, name),
    TEXT(process, target), TEXT(process, container),    TEXT(process, container_name),
    TEXT(process, pod),    TEXT(process, pod_uid),      TEXT(process, pod_namespace),
    TEXT(process, unit),
};

static const struct field thread_fields[] = {
    NUMBER(thread, pid),
    NUMBER(thread, tid),
    TEXT(thread, name),
};

static const struct field track_fields[] = {
    TEXT(track, name),
    TEXT(track, unit),
    FIELD(track, kind, false, track_kind_name),
    FIELD(track, scope, false, track_scope_name),
    NUMBER(track, pid),
    NUMBER(track, tid),
    NUMBER(track, session),
    TEXT(track, instance),
    NUMBER(track, resolution_ns),
    NUMBER(track, step_ns),
    TEXT(track, source),
    NUMBER(track, device),
};

static const struct field device_fields[] = {
    TEXT(device, kind),
    TEXT(device, key),
    TEXT(device, name),
    TEXT(device, source),
};

static const struct field session_fields[] = {
    NUMBER(session, pid),
    TEXT(session, model),
    TEXT(session, path),
    TEXT(session, providers),
    TEXT(session, runtime_version),
    TEXT(session, host),
    NUMBER(session, intra_op_threads),
    NUMBER(session, inter_op_threads),
    NUMBER(session, spinning),
    NUMBER(session, parallel),
    NUMBER(session, global_pool),
    NUMBER(session, pool_threads),
    NUMBER(session, inherited),
    TEXT(session, missing_providers),
};

static const struct field unavailable_fields[] = {
    TEXT(unavailable, what),
    TEXT(unavailable, why),
    TEXT(unavailable, fix),
};

static const struct field image_fields[] = {
    NUMBER(image, pid),      {.name = "base", .offset = OFFSET(image, base), .is_address = true},
    NUMBER(image, size),     NUMBER(image, load_ns),
    NUMBER(image, checksum), NUMBER(image, timestamp),
    TEXT(image, path),
};

static const struct field trace_fields[] = {
    TEXT(trace, file),          NUMBER(trace, events),
    NUMBER(trace, cpu_samples), NUMBER(trace, busy_cpu_samples),
    TEXT(trace, covers),        TEXT(trace, damage),
};

static const struct field provider_fields[] = {
    TEXT(provider, guid),
    TEXT(provider, name),
    NUMBER(provider, events),
};

const struct schema *schema_of(enum definition_kind kind)
{
    static const struct schema schemas[DEFINITION_KINDS] = {
        [DEFINITION_RECORDING] = {"recording", recording_fields, COUNT_OF(recording_fields)},
        [DEFINITION_PROCESS] = {"process", process_fields, COUNT_OF(process_fields)},
        [DEFINITION_THREAD] = {"thread", thread_fields, COUNT_OF(thread_fields)},
        [DEFINITION_TRACK] = {"track", track_fields, COUNT_OF(track_fields)},
        [DEFINITION_SESSION] = {"session", session_fields, COUNT_OF(session_fields)},
        [DEFINITION_UNAVAILABLE] = {"unavailable", unavailable_fields,
                                    COUNT_OF(unavailable_fields)},
        [DEFINITION_IMAGE] = {"image", image_fields, COUNT_OF(image_fields)},
        [DEFINITION_TRACE] = {"trace", trace_fields, COUNT_OF(trace_fields)},
        [DEFINITION_PROVIDER] = {"provider", provider_fields, COUNT_OF(provider_fields)},
        [DEFINITION_DEVICE] = {"device", device_fields, COUNT_OF(device_fields)},
    };
    return &schemas[kind];
}

int64_t field_number(const struct field *field, const struct definition *definition)
{
    int64_t number;
    memcpy(&number, (const char *)definition + field->offset, sizeof number);
    return number;
}

const char *field_text(const struct field *field, const struct definition *definition)
{
    const char *text;
    memcpy((void *)&text, (const char *)definition + field->offset, sizeof text);
    return text ? text : "";
}

struct definition *definition_copy(const struct definition *definition)
{
    const struct schema *schema = schema_of(definition->kind);
    size_t size = sizeof *definition;
    for (size_t i = 0; i < schema->field_count; i++)
        if (schema->fields[i].is_text)
            size += strlen(field_text(&schema->fields[i], definition)) + 1;
    struct definition *copy = memory_allocate(size);
    if (!copy)
        return NULL;
    *copy = *definition;
    char *out = (char *)(copy + 1);
    for (size_t i = 0; i < schema->field_count; i++) {
        const struct field *field = &schema->fields[i];
        if (!field->is_text)
            continue;
        const char *text = field_text(field, definition);
        size_t text_size = strlen(text) + 1;
        memcpy(out, text, text_size);
        memcpy((char *)copy + field->offset, (const void *)&out, sizeof out);
        out += text_size;
    }
    return copy;
}
