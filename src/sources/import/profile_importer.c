/* Imports ONNX Runtime's JSON profile. It is read once, so its end is found on the way. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/memory.h"
#include "base/text.h"
#include "formats/ort_profile.h"
#include "sources/import/importer.h"

#define START_NS (3600 * NS_PER_S)
#define MAX_DAYS 7
#define PIECE_BYTES ((size_t)64 << 10)
/* Between two of these, the recorder gets a chance to flush. */
#define OPERATORS_AT_ONCE 8192

struct profile_import {
    const struct import_input *input;
    struct recorder *recorder;
    struct import_facts *facts;
    struct ort_profile *parser;
    struct ort_profile_facts found;
    struct error failure;
    bool is_read;

    /* What was parsed and not yet recorded. The steps' operators follow each other. */
    ARRAY(struct ort_profile_step) steps;
    ARRAY(struct ort_profile_operator) operators;
    size_t next_step, next_operator, given_of_step;

    char providers[256];
    uint32_t session;
    int64_t loading_start_ns;
};

static int64_t end_of(const struct ort_profile_step *step)
{
    return START_NS + step->start_ns + step->duration_ns;
}

static bool queue_step(void *context, const struct ort_profile_step *step)
{
    struct profile_import *import = context;
    int64_t end_ns = end_of(step);
    for (size_t i = 0; i < step->operator_count; i++) {
        const struct ort_profile_operator *found = &step->operators[i];
        end_ns = max_i64(end_ns, START_NS + found->start_ns + found->duration_ns);
        if (!ARRAY_PUSH(import->operators, *found))
            return error_no_memory(&import->failure);
    }
    if (end_ns - START_NS > NS_PER_S * 86400 * MAX_DAYS)
        return error_set(&import->failure, "it lasts more than %d days", MAX_DAYS);
    import->facts->end_ns = max_i64(import->facts->end_ns, end_ns);
    return ARRAY_PUSH(import->steps, *step) || error_no_memory(&import->failure);
}

static bool read_piece(struct profile_import *import, struct error *error)
{
    char piece[PIECE_BYTES];
    size_t size = fread(piece, 1, sizeof piece, import->input->stream);
    if (ferror(import->input->stream))
        return error_set(error, "cannot read %s: %s", import->input->path, strerror(errno));
    import->is_read = !size;
    if (size ? ort_profile_feed(import->parser, piece, size, &import->failure)
             : ort_profile_finish(import->parser, &import->found, &import->failure))
        return true;
    return error_set(error, "cannot import %s: %s", import->input->path, import->failure.text);
}

static bool lists(const char *list, const char *name)
{
    for (size_t length; *list; list += length + (list[length] == ',')) {
        length = strcspn(list, ",");
        if (length == strlen(name) && memcmp(list, name, length) == 0)
            return true;
    }
    return false;
}

static void add_provider(struct profile_import *import, const char *name)
{
    size_t length = strlen(import->providers);
    if (*name && length + strlen(name) + 2 <= sizeof import->providers &&
        !lists(import->providers, name))
        snprintf(import->providers + length, sizeof import->providers - length, "%s%s",
                 length ? "," : "", name);
}

/* Those of the first runs. The CPU is the runtime's last choice. */
static void find_providers(struct profile_import *import)
{
    static const char cpu[] = "CPUExecutionProvider";
    bool has_cpu = false;
    for (size_t i = 0; i < import->operators.count; i++) {
        if (strcmp(import->operators.items[i].provider, cpu) == 0)
            has_cpu = true;
        else
            add_provider(import, import->operators.items[i].provider);
    }
    if (has_cpu)
        add_provider(import, cpu);
}

static bool prepare(struct profile_import *import, struct error *error)
{
    const struct import_input *input = import->input;
    if (input->process)
        return error_set(error,
                         "cannot import %s: a profile is of one process; leave --process out",
                         input->path);
    if (fseek(input->stream, 0, SEEK_SET) != 0)
        return error_set(error, "cannot read %s: %s", input->path, strerror(errno));
    if (!(import->parser = ort_profile_create(queue_step, import)))
        return error_no_memory(error);
    while (!import->is_read &&
           (!import->steps.count ||
            import->steps.items[import->steps.count - 1].kind < ORT_PROFILE_RUN))
        if (!read_piece(import, error))
            return false;
    if (!import->steps.count)
        return error_set(error, "cannot import %s: it holds no sessions, runs or operators%s%s",
                         input->path, *import->found.incomplete ? "; " : "",
                         import->found.incomplete);
    import->facts->recording.target_pid = import->steps.items[0].pid;
    find_providers(import);
    return true;
}

static void close_profile(void *state)
{
    struct profile_import *import = state;
    ort_profile_destroy(import->parser);
    free(import->steps.items);
    free(import->operators.items);
    free(import);
}

static void *open_profile(const struct import_input *input, struct source_context *context,
                          struct import_facts *facts, struct error *error)
{
    struct profile_import *import = memory_allocate(sizeof *import);
    if (!import) {
        error_no_memory(error);
        return NULL;
    }
    *import = (struct profile_import){
        .input = input, .recorder = context->recorder, .facts = facts, .loading_start_ns = UNKNOWN};
    *facts = (struct import_facts){
        .recording = {.cpu_count = UNKNOWN, .start_ns = START_NS, .hz = UNKNOWN},
        .end_ns = START_NS,
        .covers = "one session of ONNX Runtime",
        .damage = import->found.incomplete,
        .repaired = import->found.repaired,
    };
    context->sample_period_ns = NS_PER_S;
    if (prepare(import, error))
        return import;
    close_profile(import);
    return NULL;
}

static void define_session(struct profile_import *import)
{
    const struct definition session = {.kind = DEFINITION_SESSION,
                                       .session = {.pid = import->facts->recording.target_pid,
                                                   .model = text_file_name(import->input->path),
                                                   .providers = import->providers,
                                                   .intra_op_threads = UNKNOWN,
                                                   .inter_op_threads = UNKNOWN,
                                                   .spinning = UNKNOWN,
                                                   .parallel = UNKNOWN,
                                                   .global_pool = UNKNOWN,
                                                   .pool_threads = UNKNOWN}};
    import->session = recorder_define(import->recorder, &session);
    recorder_unavailable(import->recorder, "CPU time, memory and the time of day",
                         "a profile does not hold them",
                         "record the program with `inferspy run --operators`");
}

static void record_span(struct profile_import *import, const struct ort_profile_step *step)
{
    struct span span = {.kind = SPAN_INFERENCE,
                        .attribution = ATTRIBUTION_NONE,
                        .session = import->session,
                        .tid = step->tid,
                        .start_ns = START_NS + step->start_ns,
                        .end_ns = end_of(step),
                        .thread_cpu_ns = UNKNOWN,
                        .pool_cpu_ns = UNKNOWN,
                        .thread_wait_ns = UNKNOWN,
                        .pool_wait_ns = UNKNOWN};
    switch (step->kind) {
    case ORT_PROFILE_LOADING:
        import->loading_start_ns = span.start_ns;
        return;
    case ORT_PROFILE_INITIALIZATION:
        span.kind = SPAN_SESSION_CREATION;
        if (import->loading_start_ns != UNKNOWN)
            span.start_ns = min_i64(span.start_ns, import->loading_start_ns);
        break;
    case ORT_PROFILE_RUN:
        break;
    case ORT_PROFILE_LEFTOVERS:
        return;
    }
    recorder_span(import->recorder, &span);
}

/* Records up to `most` more of the step's operators, and returns how many that was. */
static size_t record_operators(struct profile_import *import, const struct ort_profile_step *step,
                               size_t most)
{
    bool is_run = step->kind == ORT_PROFILE_RUN;
    size_t count = 0;
    for (; count < most && import->given_of_step < step->operator_count; count++) {
        const struct ort_profile_operator *found =
            &import->operators.items[import->next_operator++];
        const struct operator_span span = {
            .session = import->session,
            .pid = (int32_t)step->pid,
            .tid = found->tid,
            .opens_run = is_run && !import->given_of_step,
            .start_ns = START_NS + found->start_ns,
            .end_ns = START_NS + found->start_ns + found->duration_ns,
            .nested_ns = found->nested_ns,
            .run_start_ns = is_run ? START_NS + step->start_ns : UNKNOWN,
            .node = found->node,
            .type = found->type,
            .provider = found->provider,
        };
        recorder_operator(import->recorder, &span);
        import->given_of_step++;
    }
    return count;
}

/* Leaves a step in the queue, unless the file has ended. */
static bool refill(struct profile_import *import, struct error *error)
{
    if (import->next_step < import->steps.count)
        return true;
    import->steps.count = import->operators.count = import->next_step = import->next_operator = 0;
    while (!import->steps.count && !import->is_read)
        if (!read_piece(import, error))
            return false;
    return true;
}

static int64_t read_profile(void *state, int64_t until_ns, bool *done, struct error *error)
{
    struct profile_import *import = state;
    if (!import->session)
        define_session(import);
    for (size_t budget = OPERATORS_AT_ONCE;;) {
        if (!refill(import, error))
            return UNKNOWN;
        const struct ort_profile_step *step =
            import->steps.count ? &import->steps.items[import->next_step] : NULL;
        *done = !step || end_of(step) > until_ns;
        if (*done)
            return min_i64(until_ns, import->facts->end_ns);
        budget -= record_operators(import, step, budget);
        if (!budget--)
            return end_of(step);
        record_span(import, step);
        import->next_step++;
        import->given_of_step = 0;
    }
}

static void note_flaw(const struct profile_import *import, enum note_kind kind, const char *text)
{
    const struct import_facts *facts = import->facts;
    if (*text)
        recorder_note(import->recorder,
                      &(struct note){kind, facts->end_ns, facts->recording.target_pid,
                                     import->session, text});
}

static void finish_profile(void *state)
{
    struct profile_import *import = state;
    struct import_facts *facts = import->facts;
    facts->events = import->found.events;
    note_flaw(import, NOTE_PROFILE_INCOMPLETE, facts->damage);
    note_flaw(import, NOTE_PROFILE_REPAIRED, facts->repaired);
    const struct definition trace = {.kind = DEFINITION_TRACE,
                                     .trace = {.file = text_file_name(import->input->path),
                                               .events = facts->events,
                                               .cpu_samples = UNKNOWN,
                                               .busy_cpu_samples = UNKNOWN,
                                               .covers = facts->covers,
                                               .damage = facts->damage}};
    recorder_define(import->recorder, &trace);
}

const struct importer profile_importer = {
    .recognises = ort_profile_recognises,
    .open = open_profile,
    .read = read_profile,
    .finish = finish_profile,
    .close = close_profile,
};
