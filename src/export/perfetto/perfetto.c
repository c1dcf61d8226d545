/* Turns each record into its part of the trace. */
#include "export/perfetto/perfetto.h"

#include <stdlib.h>

#include "export/perfetto/callstacks.h"
#include "export/perfetto/counters.h"
#include "export/perfetto/slices.h"
#include "timeline/file.h"
#include "timeline/schema.h"

struct conversion {
    struct packets packets;
    struct slices slices;
    const struct range *range;
    struct map owners; /* the entries of live sessions and devices, by id */
    bool has_clocks, is_too_large;
};

static bool is_fine(struct conversion *conversion, bool has_memory)
{
    conversion->packets.out_of_memory |= !has_memory;
    conversion->is_too_large =
        slices_bytes(&conversion->slices) + conversion->packets.texts.bytes > SLICES_MAX_BYTES;
    return packets_are_fine(&conversion->packets) && !conversion->is_too_large;
}

/* As in the other exports, what was back-dated to before the start is kept unless one is named. */
static bool is_wanted(const struct conversion *conversion, int64_t time_ns)
{
    const struct range *range = conversion->range;
    return range->asked_from_ns ? range_holds(range, time_ns) : time_ns < range->to_ns;
}

static void add_reading(struct buffer *body, int clock, int64_t time_ns)
{
    size_t reading = protobuf_begin(body, SNAPSHOT_CLOCK);
    protobuf_integer(body, READING_CLOCK, clock);
    protobuf_integer(body, READING_TIME, max_i64(time_ns, 0));
    protobuf_end(body, reading);
}

static bool on_chunk(void *context, const struct chunk_times *times)
{
    struct conversion *conversion = context;
    struct buffer *body = &conversion->packets.body;
    if (!conversion->has_clocks) {
        size_t snapshot = protobuf_begin(body, PACKET_CLOCK_SNAPSHOT);
        add_reading(body, BUILTIN_MONOTONIC, times->now_ns);
        add_reading(body, BUILTIN_REALTIME, times->wall_ns);
        protobuf_unsigned(body, SNAPSHOT_PRIMARY, BUILTIN_MONOTONIC);
        protobuf_end(body, snapshot);
        packets_send(&conversion->packets, UNKNOWN);
        conversion->has_clocks = true;
    }
    return is_fine(conversion, true);
}

static bool on_define(void *context, struct entry *entry)
{
    struct conversion *conversion = context;
    const struct definition *definition = entry->definition;
    if (definition->kind == DEFINITION_SESSION || definition->kind == DEFINITION_DEVICE)
        return is_fine(conversion, map_put(&conversion->owners, definition->id, entry));
    if (definition->kind != DEFINITION_TRACK || entry->user)
        return true;
    entry->user = calloc(1, sizeof(struct counter_plot));
    return is_fine(conversion, entry->user != NULL);
}

static struct plot_context context_of(struct conversion *conversion, const struct entry *entry)
{
    const struct track_definition *track = &entry->definition->track;
    const struct entry *owner = map_get(
        &conversion->owners, (uint64_t)(track->device > 0 ? track->device : track->session));
    return (struct plot_context){&conversion->packets, conversion->range, track,
                                 owner ? owner->definition : NULL};
}

static bool on_retire(void *context, struct entry *entry, int64_t time_ns)
{
    struct conversion *conversion = context;
    (void)time_ns;
    map_remove(&conversion->owners, entry->definition->id);
    if (entry->user) {
        struct plot_context plot = context_of(conversion, entry);
        counter_plot_end(entry->user, &plot);
        free(entry->user);
    }
    return true;
}

static bool on_samples(void *context, struct entry *entry, const struct sample *samples,
                       size_t count)
{
    struct conversion *conversion = context;
    struct plot_context plot = context_of(conversion, entry);
    for (size_t i = 0; i < count && entry->user; i++)
        counter_plot_add(entry->user, &plot, samples[i]);
    return is_fine(conversion, true);
}

static void put_name(struct conversion *conversion, const char *category, const char *name)
{
    struct packets *packets = &conversion->packets;
    protobuf_unsigned(&conversion->slices.fields, EVENT_CATEGORY_ID,
                      packets_intern(packets, INTERNED_CATEGORY, category, NULL));
    protobuf_unsigned(&conversion->slices.fields, EVENT_NAME_ID,
                      packets_intern(packets, INTERNED_EVENT_NAME, *name ? name : category, NULL));
}

static void annotate(struct conversion *conversion, const char *name, uint32_t field,
                     uint64_t value)
{
    struct buffer *fields = &conversion->slices.fields;
    size_t annotation = protobuf_begin(fields, EVENT_ANNOTATION);
    protobuf_unsigned(fields, ANNOTATION_NAME_ID,
                      packets_intern(&conversion->packets, INTERNED_ANNOTATION_NAME, name, NULL));
    protobuf_unsigned(fields, field, value);
    protobuf_end(fields, annotation);
}

/* These two leave out what is not known. */
static void put_text(struct conversion *conversion, const char *name, const char *text)
{
    if (*text)
        annotate(conversion, name, ANNOTATION_TEXT_ID,
                 packets_intern(&conversion->packets, INTERNED_ANNOTATION_TEXT, text, NULL));
}

static void put_known(struct conversion *conversion, const char *name, int64_t value)
{
    if (value >= 0)
        annotate(conversion, name, ANNOTATION_INTEGER, (uint64_t)value);
}

static bool add_slice(struct conversion *conversion, uint64_t track, enum slice_role role,
                      int64_t start_ns, int64_t end_ns)
{
    return is_fine(conversion, slices_add(&conversion->slices, track, role, start_ns, end_ns));
}

static uint64_t track_in_process(struct conversion *conversion, int64_t pid, const char *name)
{
    struct packets *packets = &conversion->packets;
    return packets_group_track(packets, packets_task_track(packets, pid, 0), name);
}

static bool on_span(void *context, struct entry *entry, const struct span *span)
{
    struct conversion *conversion = context;
    const struct session_definition *session = &entry->definition->session;
    if (!is_wanted(conversion, span->start_ns))
        return true;
    const char *kind = span_kind_name(span->kind);
    bool is_inference = span->kind == SPAN_INFERENCE;
    put_name(conversion, kind, is_inference ? session->model : kind);
    put_text(conversion, "model", is_inference ? "" : session->model);
    put_known(conversion, "session", entry->definition->id);
    put_text(conversion, "providers", session->providers);
    put_text(conversion, "outcome", span_outcome_name(span->outcome));
    put_text(conversion, "error", span->error);
    put_text(conversion, "inputs", span->inputs);
    put_text(conversion, "attribution", span_attribution_name(span->attribution));
    put_known(conversion, "thread_cpu_ns", span->thread_cpu_ns);
    put_known(conversion, "pool_cpu_ns", span->pool_cpu_ns);
    put_known(conversion, "thread_wait_ns", span->thread_wait_ns);
    put_known(conversion, "pool_wait_ns", span->pool_wait_ns);
    if (is_inference && span->call == CALL_ASYNC)
        return add_slice(conversion, track_in_process(conversion, session->pid, "async inferences"),
                         ROLE_ALONE, span->start_ns, span->end_ns);
    return add_slice(conversion, packets_task_track(&conversion->packets, session->pid, span->tid),
                     ROLE_CALL, span->start_ns, span->end_ns);
}

static bool on_operator(void *context, struct entry *session, const struct operator_span *span)
{
    struct conversion *conversion = context;
    (void)session;
    if (!is_wanted(conversion, span->run_start_ns >= 0 ? span->run_start_ns : span->start_ns))
        return true;
    put_name(conversion, "operator", *span->type ? span->type : span->node);
    put_text(conversion, "node", span->node);
    put_text(conversion, "provider", span->provider);
    put_known(conversion, "session", span->session);
    int64_t start_ns = span->start_ns;
    if (span->run_start_ns > start_ns && span->run_start_ns - start_ns <= OPERATOR_ROUNDING_NS)
        start_ns = span->run_start_ns;
    return add_slice(conversion, packets_task_track(&conversion->packets, span->pid, span->tid),
                     ROLE_OPERATOR, start_ns, max_i64(start_ns, span->end_ns));
}

static bool on_mark(void *context, const struct mark *mark)
{
    struct conversion *conversion = context;
    if (!is_wanted(conversion, mark->start_ns))
        return true;
    const char *kind = mark_kind_name(mark->kind);
    put_name(conversion, kind, mark->name);
    put_known(conversion, "tokens", mark->tokens);
    if (mark->first_output_ns != UNKNOWN)
        put_known(conversion, "first_output_ns", mark->first_output_ns - mark->start_ns);
    return add_slice(conversion, track_in_process(conversion, mark->pid, kind), ROLE_ALONE,
                     mark->start_ns, mark->end_ns);
}

static bool on_note(void *context, const struct note *note)
{
    struct conversion *conversion = context;
    if (!is_wanted(conversion, note->time_ns))
        return true;
    put_name(conversion, "note", note_kind_name(note->kind));
    put_text(conversion, "text", note->text);
    annotate(conversion, "value", ANNOTATION_INTEGER, (uint64_t)note->value);
    return add_slice(conversion, track_in_process(conversion, note->pid, "notes"), ROLE_ALONE,
                     note->time_ns, note->time_ns);
}

bool perfetto_write(FILE *stream, const char *recording, const struct stack_profile *profile,
                    struct error *error)
{
    struct conversion conversion = {
        .packets = {.stream = stream, .names = &profile->names},
        .range = &profile->range,
    };
    const struct consumer consumer = {
        .context = &conversion,
        .chunk = on_chunk,
        .define = on_define,
        .retire = on_retire,
        .samples = on_samples,
        .span = on_span,
        .operator_span = on_operator,
        .mark = on_mark,
        .note = on_note,
    };
    struct losses losses = {0};
    packets_start_sequence(&conversion.packets);
    bool done = recording_file_read(recording, &consumer, &losses, error);
    if (done) {
        slices_write(&conversion.slices, &conversion.packets);
        callstacks_write(&conversion.packets, profile);
    }
    if (conversion.is_too_large)
        done = error_set(error,
                         "%s has more than %zu MiB of spans and operators, which is too much for "
                         "one trace: take a part with --from and --to",
                         recording, SLICES_MAX_BYTES >> 20);
    else if (conversion.packets.out_of_memory)
        done = error_no_memory(error);
    packets_free(&conversion.packets);
    slices_free(&conversion.slices);
    map_free(&conversion.owners);
    return done;
}
