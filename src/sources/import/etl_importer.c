/* Imports an ETW trace in two passes: a survey, and then a replay through the interpreters. */
#include <inttypes.h>
#include <stdlib.h>

#include "base/memory.h"
#include "base/text.h"
#include "sources/etw/kernel_events.h"
#include "sources/etw/ort_events.h"
#include "sources/etw/provider_counts.h"
#include "sources/import/etl_reader.h"
#include "sources/import/etl_survey.h"

#define EVENTS_AT_A_TIME 4096
#define HOUR_NS (3600 * NS_PER_S)
/* In memory mode WPR keeps only its latest events, so a trace can begin long after its header. */
#define LONGEST_LEAD_NS (60 * NS_PER_S)
/* Windows's own, for a trace that does not state one. */
#define USUAL_INTERVAL_NS NS_PER_MS
#define MAX_CPUS 2048

#define USE_PROFILE "record with inferspy.wprp"

struct etl_import {
    struct source_context *context;
    struct import_facts *facts;
    struct etl_reader *reader;
    struct etl_trace trace;
    struct survey survey;
    struct kernel_events *kernel;
    struct ort_events *runtime;
    struct provider_counts *counts;
    struct map verdicts; /* by pid, for the processes that began or ended in the trace */
    bool has_begun, target_has_ended;
    char release[48], covers[256], damage[512];
};

static char is_covered, is_left_out;

static bool covers(void *context, int32_t pid, int32_t parent_pid)
{
    (void)parent_pid;
    const struct etl_import *import = context;
    const void *verdict = map_get(&import->verdicts, (uint64_t)pid);
    if (verdict)
        return verdict == &is_covered;
    return !import->survey.chosen.count || survey_chose(&import->survey, pid, 0);
}

static bool survey_trace(struct etl_import *import, const struct import_input *input,
                         struct error *error)
{
    struct etl_reader *reader = etl_reader_open(input, error);
    if (!reader)
        return false;
    import->trace = *etl_reader_trace(reader);
    struct survey *survey = &import->survey;
    bool fine = true;
    for (const struct etw_event *event; fine && (event = etl_reader_peek(reader));) {
        ort_events_preview(import->runtime, event);
        if (!survey_take(survey, event))
            fine = error_set(error,
                             "cannot import %s: out of memory, or it has more than %d "
                             "processes, threads and images at once",
                             input->path, SURVEY_MAX_TASKS);
        else if (survey->first_ns &&
                 survey->last_ns - survey->first_ns > ETL_LONGEST_HOURS * HOUR_NS)
            fine = error_set(error, "cannot import %s: it lasts more than %d hours", input->path,
                             ETL_LONGEST_HOURS);
        etl_reader_step(reader);
    }
    fine = fine && etl_reader_is_sound(reader, error);
    etl_reader_describe_damage(reader, import->damage, sizeof import->damage);
    etl_reader_close(reader);
    if (fine && survey->asked && !survey->chosen.count)
        return error_set(error, "%s shows no process with the pid or name %s", input->path,
                         survey->asked);
    return fine;
}

static void describe_coverage(struct etl_import *import)
{
    const struct survey *survey = &import->survey;
    char which[48] = "the process";
    if (survey->chosen.count > 1)
        snprintf(which, sizeof which, "the %d processes", (int)survey->chosen.count);
    if (survey->asked)
        snprintf(import->covers, sizeof import->covers, "%s picked by --process %.160s", which,
                 survey->asked);
    else if (survey->chosen.count)
        snprintf(import->covers, sizeof import->covers, "%s with ONNX Runtime's events", which);
    else
        text_copy(import->covers, sizeof import->covers,
                  "all of the trace's processes, since none has ONNX Runtime's events");
}

/* Rundowns go on after the trace is stopped. Nothing is measured then, so it is not idle time. */
static int64_t end_of(const struct etl_import *import)
{
    const struct etl_trace *trace = &import->trace;
    int64_t end_ns = import->survey.last_ns;
    if (trace->end_wall_ns > trace->start_wall_ns)
        end_ns = min_i64(end_ns, ETL_START_NS + trace->end_wall_ns - trace->start_wall_ns);
    return max_i64(end_ns, import->survey.last_measured_ns);
}

static void settle_facts(struct etl_import *import)
{
    const struct etl_trace *trace = &import->trace;
    const struct survey *survey = &import->survey;
    struct source_context *context = import->context;
    bool starts_late = survey->first_ns > ETL_START_NS + LONGEST_LEAD_NS;
    bool starts_early = survey->first_ns && survey->first_ns < ETL_START_NS;
    int64_t start_ns = starts_late || starts_early ? survey->first_ns : ETL_START_NS;
    int64_t end_ns = min_i64(max_i64(start_ns, end_of(import)),
                             start_ns + ETL_LONGEST_HOURS * HOUR_NS + LONGEST_LEAD_NS);
    int64_t hz = end_ns - start_ns <= HOUR_NS ? 100 : 10;

    context->sample_period_ns = NS_PER_S / hz;
    /* Where some are compact, the rest are not all of them. */
    context->has_switches = survey->switches && !survey->switch_batches;
    if (survey->samples)
        context->cpu_step_ns =
            survey->sample_interval_ns ? survey->sample_interval_ns : USUAL_INTERVAL_NS;
    if (context->has_switches)
        context->thread_source = "ETW context switches";
    else if (survey->samples)
        context->thread_source = context->process_source = "estimated from ETW CPU samples";

    snprintf(import->release, sizeof import->release, "%d.%d.%" PRIu32, trace->major_version,
             trace->minor_version, trace->build);
    describe_coverage(import);
    *import->facts = (struct import_facts){
        .recording = {.os = "windows",
                      .os_release = import->release,
                      .architecture = survey->architecture,
                      .cpu_count = trace->cpu_count && trace->cpu_count <= MAX_CPUS
                                       ? (int64_t)trace->cpu_count
                                       : UNKNOWN,
                      .start_ns = start_ns,
                      .hz = hz,
                      .target_pid = survey->first_pid,
                      .thread_source = context->thread_source},
        .end_ns = end_ns,
        .start_wall_ns = trace->start_wall_ns + (start_ns - ETL_START_NS),
        .events = survey->events,
        .covers = import->covers,
        .damage = import->damage,
    };
}

static void close_import(void *state)
{
    struct etl_import *import = state;
    if (!import)
        return;
    etl_reader_close(import->reader);
    kernel_events_destroy(import->kernel);
    ort_events_destroy(import->runtime);
    provider_counts_destroy(import->counts);
    survey_free(&import->survey);
    map_free(&import->verdicts);
    free(import);
}

static bool prepare(struct etl_import *import, const struct import_input *input,
                    struct error *error)
{
    struct source_context *context = import->context;
    import->runtime = ort_events_create(context);
    import->counts = provider_counts_create(context->recorder, text_file_name(input->path));
    if (!import->runtime || !import->counts)
        return error_no_memory(error);
    if (!survey_trace(import, input, error) || !(import->reader = etl_reader_open(input, error)))
        return false;
    settle_facts(import);
    const struct kernel_events_options options = {
        .wants = covers,
        .context = import,
        .ticks_per_s = import->trace.ticks_per_s,
        .stands_alone = true,
        .sample_interval_ns = context->cpu_step_ns,
        .origin_ticks = import->trace.start_ticks,
        .origin_ns = ETL_START_NS,
        .cpu_count = (int32_t)import->facts->recording.cpu_count,
    };
    import->kernel = kernel_events_create(context, &options);
    return import->kernel || error_no_memory(error);
}

static void *open_import(const struct import_input *input, struct source_context *context,
                         struct import_facts *facts, struct error *error)
{
    struct etl_import *import = memory_allocate(sizeof *import);
    if (!import) {
        error_no_memory(error);
        return NULL;
    }
    *import =
        (struct etl_import){.context = context, .facts = facts, .survey.asked = input->process};
    if (prepare(import, input, error))
        return import;
    close_import(import);
    return NULL;
}

static void say_what_is_missing(const struct etl_import *import)
{
    const struct survey *survey = &import->survey;
    struct recorder *recorder = import->context->recorder;
    char compact[96];
    snprintf(compact, sizeof compact,
             "the trace has them in the compact form (%" PRId64 " batches), which is not decoded",
             survey->switch_batches);
    if (!import->context->has_switches)
        recorder_unavailable(recorder, "context switches",
                             survey->switch_batches ? compact : "the trace holds none",
                             USE_PROFILE);
    if (!import->context->has_switches && !survey->samples)
        recorder_unavailable(recorder, "CPU time",
                             "the trace holds no CPU samples or context switches that can be read",
                             USE_PROFILE);
    if (survey->samples && !survey->sample_interval_ns)
        recorder_unavailable(recorder, "CPU sampling interval",
                             "the trace does not state it, so Windows's usual 1 ms is assumed", "");
    recorder_unavailable(recorder, "memory, handles, I/O and network",
                         "they are not read from a trace", "`inferspy run` measures them");
}

static void note(const struct etl_import *import, int64_t count, const char *what)
{
    if (count)
        recorder_note(
            import->context->recorder,
            &(struct note){NOTE_DROPPED, import->facts->recording.start_ns, 0, count, what});
}

static void begin(struct etl_import *import)
{
    int64_t start_ns = import->facts->recording.start_ns;
    import->has_begun = true;
    say_what_is_missing(import);
    note(import, import->trace.events_lost, "events that ETW lost");
    note(import, import->trace.buffers_lost, "buffers that ETW lost");
    provider_counts_describe(import->counts, import->covers, import->damage);
    provider_counts_record(import->counts);
    /* Processes come first, so that each has its name when it is defined. */
    for (int processes = 1; processes >= 0; processes--) {
        for (size_t i = 0; i < import->survey.elders.count; i++) {
            struct etw_event *elder = import->survey.elders.items[i];
            elder->time_ns = start_ns;
            if ((kernel_group_of(&elder->provider) == KERNEL_GROUP_PROCESS) == processes)
                kernel_events_take(import->kernel, elder);
        }
    }
}

/* Windows uses a pid again soon, so the verdict is made anew for each process. */
static bool follow_process(struct etl_import *import, const struct etw_event *event,
                           int64_t read_ns)
{
    struct kernel_event process;
    if (!kernel_event_read(event, &process) || process.phase > KERNEL_ENDS)
        return true;
    bool begins = process.phase == KERNEL_BEGINS, was_covered = covers(import, process.pid, 0);
    if (!begins && was_covered && process.pid == import->survey.first_pid &&
        !import->target_has_ended) {
        import->target_has_ended = true;
        recorder_note(import->context->recorder,
                      &(struct note){NOTE_TARGET_EXIT, event->time_ns, process.pid,
                                     process.process.exit_code, ""});
    }
    if (!begins)
        ort_events_forget(import->runtime, process.pid);
    bool is_chosen = begins && (!import->survey.chosen.count ||
                                survey_chose(&import->survey, process.pid, read_ns));
    return import->verdicts.count < SURVEY_MAX_TASKS &&
           map_put(&import->verdicts, (uint64_t)process.pid,
                   is_chosen ? &is_covered : &is_left_out);
}

static bool take(struct etl_import *import, const struct etw_event *read)
{
    struct etw_event within = *read;
    const struct etw_event *event = &within;
    within.time_ns = min_i64(within.time_ns, import->facts->end_ns);
    provider_counts_take(import->counts, event);
    if (kernel_group_of(&event->provider) == KERNEL_GROUP_PROCESS &&
        !follow_process(import, event, read->time_ns))
        return false;
    kernel_events_take(import->kernel, event);
    if (guid_equal(&event->provider, &ort_provider) && event->pid > 0 &&
        covers(import, event->pid, 0)) {
        kernel_events_meet(import->kernel, event);
        ort_events_take(import->runtime, event);
    }
    return true;
}

static int64_t read_until(void *state, int64_t until_ns, bool *done, struct error *error)
{
    struct etl_import *import = state;
    if (!import->has_begun)
        begin(import);
    bool is_last = until_ns >= import->facts->end_ns;
    const struct etw_event *event = etl_reader_peek(import->reader);
    for (int taken = 0; event && (is_last || event->time_ns <= until_ns); taken++) {
        if (taken == EVENTS_AT_A_TIME) {
            *done = false;
            return min_i64(event->time_ns, until_ns);
        }
        if (!take(import, event)) {
            error_no_memory(error);
            return UNKNOWN;
        }
        etl_reader_step(import->reader);
        event = etl_reader_peek(import->reader);
    }
    *done = true;
    kernel_events_advance(import->kernel, until_ns);
    return etl_reader_is_sound(import->reader, error) ? until_ns : UNKNOWN;
}

static void finish(void *state)
{
    struct etl_import *import = state;
    kernel_events_finish(import->kernel, import->facts->end_ns);
    provider_counts_record(import->counts);
    if (ort_events_saw_session(import->runtime))
        return;
    bool has_events = import->survey.runtime_events > 0;
    recorder_unavailable(import->context->recorder, "sessions",
                         has_events ? "ONNX Runtime's events show none in the processes covered"
                                    : "the trace holds no events of ONNX Runtime",
                         has_events ? "" : USE_PROFILE);
}

const struct importer etl_importer = {
    .recognises = etl_reader_recognises,
    .open = open_import,
    .read = read_until,
    .finish = finish,
    .close = close_import,
};
