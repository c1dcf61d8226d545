#include "sources/onnxruntime/live_profiles.h"

#include <stdlib.h>
#include <string.h>

#include "formats/ort_profile.h"
#include "os/clock.h"
#include "os/file.h"
#include "os/scratch.h"
#include "os/thread.h"

#define WHAT "operators"
#define PIECE_BYTES (256 * 1024)
#define PATH_BYTES 2048
/* Later times come from a damaged file, and would overflow. */
#define LONGEST_NS (INT64_MAX / 4)

/* Allows for the error in a profile's origin. */
#define CLOCK_SLACK_NS (100 * NS_PER_MS)

/* One session's profile. Its events may come in either order. */
struct awaited {
    struct awaited *next;
    int32_t pid;
    bool foreign_tids;
    struct profile_event began;
    bool has_begun, is_written, is_unused, process_ended;
    _Atomic uint32_t session; /* the join sets it */
};

struct live_profiles {
    struct source_context *context;
    struct os_scratch *folder;
    struct os_mutex *lock; /* guards the list */
    struct awaited *first;

    /* The reading thread's own. */
    struct awaited *current;
    char path[PATH_BYTES];
    FILE *file;
    struct ort_profile *parser;
    bool has_bytes;
    bool saw_clock_step;
    char piece[PIECE_BYTES];
};

struct live_profiles *live_profiles_create(struct source_context *context,
                                           struct profile_order *order, struct error *error)
{
    struct live_profiles *profiles = calloc(1, sizeof *profiles);
    if (!profiles || !(profiles->lock = os_mutex_create())) {
        error_no_memory(error);
    } else if ((profiles->folder = os_scratch_create(error))) {
        profiles->context = context;
        const char *path = os_scratch_path(profiles->folder);
        if (strlen(path) < sizeof order->folder) {
            memcpy(order->folder, path, strlen(path) + 1);
            order->run_limit = (uint32_t)context->options.operator_runs;
            return profiles;
        }
        error_set(error, "the temporary folder's path is longer than %d bytes",
                  PROFILE_FOLDER_MAX - 1);
    }
    live_profiles_destroy(profiles);
    return NULL;
}

static void close_current(struct live_profiles *profiles)
{
    if (profiles->file) {
        fclose(profiles->file);
        os_file_remove(profiles->path);
    }
    ort_profile_destroy(profiles->parser);
    free(profiles->current);
    profiles->current = NULL;
    profiles->parser = NULL;
    profiles->file = NULL;
    profiles->has_bytes = profiles->saw_clock_step = false;
}

void live_profiles_destroy(struct live_profiles *profiles)
{
    if (!profiles)
        return;
    close_current(profiles);
    for (struct awaited *awaited; (awaited = profiles->first); free(awaited))
        profiles->first = awaited->next;
    os_scratch_destroy(profiles->folder);
    os_mutex_destroy(profiles->lock);
    free(profiles);
}

/* Under the lock. NULL when out of memory. */
static struct awaited *find_or_add(struct live_profiles *profiles, int32_t pid, uint64_t name)
{
    struct awaited **link = &profiles->first;
    while (*link && ((*link)->pid != pid || (*link)->began.name != name))
        link = &(*link)->next;
    if (!*link && (*link = calloc(1, sizeof **link))) {
        (*link)->pid = pid;
        (*link)->began.name = name;
    }
    return *link;
}

void live_profiles_hear(struct live_profiles *profiles, int32_t pid, bool foreign_tids,
                        const struct profile_event *event)
{
    struct source_context *context = profiles->context;
    if (event->news == PROFILE_REFUSED) {
        recorder_unavailable(context->recorder, WHAT,
                             "profiling could not be turned on in a session: its process cannot "
                             "write to inferspy's temporary folder or has a file size limit, or it "
                             "takes its options from the model",
                             NULL);
        return;
    }
    os_mutex_lock(profiles->lock);
    struct awaited *awaited = find_or_add(profiles, pid, event->name);
    if (awaited && (event->news == PROFILE_WRITTEN || event->news == PROFILE_UNUSED)) {
        awaited->is_written = true;
        awaited->is_unused = event->news == PROFILE_UNUSED;
    } else if (awaited && !awaited->has_begun) {
        awaited->has_begun = true;
        awaited->began = *event;
        awaited->foreign_tids = foreign_tids;
        context->activity.emit(context->activity.context,
                               &(struct activity){.kind = ACTIVITY_SESSION_QUERY,
                                                  .pid = pid,
                                                  .time_ns = event->event.time_ns,
                                                  .query = {event->event.key, &awaited->session}});
    }
    os_mutex_unlock(profiles->lock);
    if (!awaited)
        recorder_unavailable(context->recorder, WHAT, "inferspy ran out of memory", NULL);
}

void live_profiles_process_ended(struct live_profiles *profiles, int32_t pid)
{
    os_mutex_lock(profiles->lock);
    for (struct awaited *awaited = profiles->first; awaited; awaited = awaited->next)
        awaited->process_ended |= awaited->pid == pid;
    os_mutex_unlock(profiles->lock);
}

static struct awaited *take_ready(struct live_profiles *profiles, bool at_end)
{
    os_mutex_lock(profiles->lock);
    struct awaited **link = &profiles->first;
    while (*link && !at_end &&
           !((*link)->session && ((*link)->is_written || (*link)->process_ended)))
        link = &(*link)->next;
    struct awaited *awaited = *link;
    if (awaited)
        *link = awaited->next;
    os_mutex_unlock(profiles->lock);
    return awaited;
}

static bool record_step(void *context, const struct ort_profile_step *step)
{
    struct live_profiles *profiles = context;
    const struct awaited *current = profiles->current;
    int64_t origin_ns = current->began.origin_ns, latest_ns = os_clock_ns() + CLOCK_SLACK_NS;
    bool is_whole = step->kind == ORT_PROFILE_RUN, opens_run = is_whole;
    if (!is_whole && step->kind != ORT_PROFILE_LEFTOVERS)
        return true;
    for (size_t i = 0; i < step->operator_count; i++) {
        const struct ort_profile_operator *given = &step->operators[i];
        if (given->start_ns > LONGEST_NS || given->duration_ns > LONGEST_NS ||
            step->start_ns > LONGEST_NS || origin_ns + given->start_ns < current->began.since_ns)
            continue;
        /* The runtime may time by the wall clock. One such time would stretch the recording. */
        if (origin_ns + given->start_ns + given->duration_ns > latest_ns) {
            profiles->saw_clock_step = true;
            continue;
        }
        recorder_operator(profiles->context->recorder,
                          &(struct operator_span){
                              .session = current->session,
                              .pid = current->pid,
                              .tid = current->foreign_tids ? 0 : given->tid,
                              .opens_run = opens_run,
                              .start_ns = origin_ns + given->start_ns,
                              .end_ns = origin_ns + given->start_ns + given->duration_ns,
                              .nested_ns = given->nested_ns,
                              .run_start_ns = is_whole ? origin_ns + step->start_ns : UNKNOWN,
                              .node = given->node,
                              .type = given->type,
                              .provider = given->provider,
                          });
        opens_run = false;
    }
    return true;
}

static void note(const struct live_profiles *profiles, enum note_kind kind, const char *text)
{
    const struct awaited *current = profiles->current;
    if (*text)
        recorder_note(profiles->context->recorder,
                      &(struct note){kind, os_clock_ns(), current->pid, current->session, text});
}

static void explain_no_profile(const struct live_profiles *profiles)
{
    const struct awaited *current = profiles->current;
    const char *why = "a process ended, or ran on, without ending a session's profile, and ONNX "
                      "Runtime writes nothing before that";
    const char *fix = "give --operators=N, which ends each profile after N inferences";
    if (current->is_written) {
        why = "ONNX Runtime could not write a session's profile";
        fix = "see whether the temporary folder's disk is full";
    } else if (current->began.news == PROFILE_PROGRAMS_BEGAN) {
        why = "the program profiles a session itself, and did not end that profile where inferspy "
              "could copy it";
        fix = "run `inferspy import` on the program's own profile";
    }
    recorder_unavailable(profiles->context->recorder, WHAT, why, fix);
}

static bool open_current(struct live_profiles *profiles)
{
    uint32_t session = profiles->current->session;
    if (!session || session == SESSION_NOT_FOUND || profiles->current->is_unused)
        return false;
    char name[PROFILE_NAME_BYTES];
    profile_name_text(name, profiles->current->began.name);
    struct error error;
    if (!os_scratch_find(profiles->folder, name, profiles->path, sizeof profiles->path)) {
        explain_no_profile(profiles);
        return false;
    }
    profiles->file = os_file_open(profiles->path, &error);
    if (profiles->file && !(profiles->parser = ort_profile_create(record_step, profiles)))
        error_no_memory(&error);
    if (!profiles->parser)
        recorder_unavailable(profiles->context->recorder, WHAT, error.text, NULL);
    return profiles->parser != NULL;
}

/* False once the file is done with. */
static bool read_piece(struct live_profiles *profiles)
{
    size_t size = fread(profiles->piece, 1, sizeof profiles->piece, profiles->file);
    profiles->has_bytes |= size > 0;
    struct error error = {{0}};
    struct ort_profile_facts facts;
    if (!profiles->has_bytes) {
        explain_no_profile(profiles);
    } else if (size && ort_profile_feed(profiles->parser, profiles->piece, size, &error)) {
        return true;
    } else if (!size && ort_profile_finish(profiles->parser, &facts, &error)) {
        note(profiles, NOTE_PROFILE_INCOMPLETE, facts.incomplete);
        note(profiles, NOTE_PROFILE_REPAIRED, facts.repaired);
    } else {
        note(profiles, NOTE_PROFILE_INCOMPLETE, error.text);
    }
    if (profiles->saw_clock_step)
        note(profiles, NOTE_PROFILE_INCOMPLETE,
             "the wall clock was set forward, so later operators are left out");
    return false;
}

bool live_profiles_read(struct live_profiles *profiles, bool at_end)
{
    if (!profiles->current) {
        if (!(profiles->current = take_ready(profiles, at_end)))
            return false;
        if (!open_current(profiles))
            close_current(profiles);
    } else if (!read_piece(profiles)) {
        close_current(profiles);
    }
    return true;
}
