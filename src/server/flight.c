#include "server/flight.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "os/clock.h"
#include "server/presence.h"
#include "server/snapshot_route.h"

#define BYTES_PER_MB 1048576.0
#define CHUNKS_AT_ONCE 64
#define SAVING_WAIT_NS (200 * NS_PER_MS)

struct flight {
    const struct config_triggers *triggers;
    flight_teller *tell;
    struct snapshot_means means;
    struct snapshot_route route;
    struct os_claim *presence;

    struct os_thread *thread; /* only with triggers */
    struct os_event *news;
    atomic_bool is_closing;

    /* The thread's own. */
    struct trigger_watch *watch;
    struct feed_place place;
    struct snapshot_job *job;
    bool is_in_job[CONFIG_MAX_TRIGGERS];
};

PRINTF_LIKE(2, 3) static void say(const struct flight *flight, const char *format, ...)
{
    char line[2 * SNAPSHOT_PATH_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    flight->tell(line);
}

/* Triggers that fire together share a file. Each puts its end off only once, so it does end. */
static void on_trigger(void *context, size_t index, const struct snapshot_cause *cause)
{
    struct flight *flight = context;
    const struct config_trigger *trigger = &flight->triggers->items[index];
    if (flight->is_in_job[index])
        return;
    const struct snapshot_order order = {.cause = *cause,
                                         .after_ns = (int64_t)(trigger->after_seconds * NS_PER_S),
                                         .wants_stacks = trigger->stacks};
    say(flight, "Taking a snapshot: %s.", cause->text);
    struct error error;
    if (flight->job)
        snapshot_job_join(flight->job, &order);
    else if (!(flight->job = snapshot_job_begin(&flight->means, &order, &error)))
        say(flight, "The snapshot was not saved: %s.", error.text);
    flight->is_in_job[index] = flight->job != NULL;
}

/* True if there may be more to read at once. */
static bool read_news(struct flight *flight)
{
    struct ring_excerpt excerpt = {0};
    bool follows = feed_take(flight->means.feed, &flight->place, CHUNKS_AT_ONCE, &excerpt);
    for (size_t i = 0; i < excerpt.chunks.count; i++)
        trigger_watch_feed(flight->watch, excerpt.chunks.items[i]->bytes,
                           excerpt.chunks.items[i]->size);
    bool is_behind = excerpt.chunks.count == CHUNKS_AT_ONCE;
    ring_excerpt_free(&excerpt);
    if (follows)
        return is_behind;
    struct feed_extent extent;
    feed_extent(flight->means.feed, &extent);
    bool moves = strcmp(extent.start.recording, flight->place.recording) != 0 ||
                 extent.start.position > flight->place.position;
    if (moves) {
        flight->place = extent.start;
        trigger_watch_restart(flight->watch);
    }
    return moves;
}

/* True if there may be more to write at once. */
static bool write_job(struct flight *flight)
{
    struct snapshot_job *job = flight->job;
    struct error error;
    enum snapshot_progress progress = job ? snapshot_job_step(job, &error) : SNAPSHOT_WAITING;
    if (progress < SNAPSHOT_SAVED)
        return progress == SNAPSHOT_WRITING;
    if (*job->stack_flaw.text)
        say(flight, "The snapshot lacks stacks: %s.", job->stack_flaw.text);
    if (progress == SNAPSHOT_FAILED)
        say(flight, "The snapshot was not saved whole: %s.", error.text);
    else if (*job->file.profile_path)
        say(flight, "Saved %s and %s", job->file.path, job->file.profile_path);
    else
        say(flight, "Saved %s", job->file.path);
    snapshot_job_destroy(job);
    flight->job = NULL;
    memset(flight->is_in_job, 0, sizeof flight->is_in_job);
    return false;
}

static void keep_watching(void *argument)
{
    struct flight *flight = argument;
    for (;;) {
        bool is_closing = atomic_load(&flight->is_closing);
        bool is_busy = read_news(flight);
        if (write_job(flight) || is_busy)
            continue;
        if (is_closing && !flight->job)
            return;
        os_event_wait(flight->news, flight->job ? os_clock_ns() + SAVING_WAIT_NS : OS_FOREVER);
    }
}

static struct snapshot_store *create_store(const char *directory, int64_t quota_bytes)
{
    char lasting[OS_PATH_BYTES], folder[OS_PATH_BYTES + 16];
    os_state_lasting_folder(lasting);
    snprintf(folder, sizeof folder, "%s/snapshots", lasting);
    return snapshot_store_create(directory ? directory : folder, quota_bytes);
}

static bool start_triggers(struct flight *flight, struct error *error)
{
    struct error cause;
    if (!snapshot_store_check(flight->means.store, &cause))
        return error_set(error, "the triggers could save nothing: %s; set snapshots.directory",
                         cause.text);
    return ((flight->watch = trigger_watch_create(flight->triggers, on_trigger, flight)) &&
            (flight->news = os_event_create()) && feed_follow(flight->means.feed, flight->news) &&
            (flight->thread = os_thread_start("flight", keep_watching, flight))) ||
           error_set(error, "cannot start the triggers: out of memory or threads");
}

static bool set_up(struct flight *flight, const struct config *config, struct server *server,
                   struct error *error)
{
    flight->means.store = create_store(config->snapshots.directory, flight->means.quota_bytes);
    if (!flight->means.store || !snapshot_route_add(&flight->route, server_http(server)))
        return error_no_memory(error);
    if (flight->triggers->count && !start_triggers(flight, error))
        return false;
    struct error cause;
    if (!(flight->presence = presence_announce(server, &cause)))
        say(flight, "`inferspy snapshot` will need --server, or set " OS_STATE_VARIABLE ": %s.",
            cause.text);
    return true;
}

struct flight *flight_create(const struct config *config, struct server *server, struct feed *feed,
                             struct stack_switch *stacks, flight_teller *tell, struct error *error)
{
    struct flight *flight = calloc(1, sizeof *flight);
    if (!flight) {
        error_no_memory(error);
        return NULL;
    }
    flight->triggers = &config->triggers;
    flight->tell = tell;
    flight->means = (struct snapshot_means){
        .feed = feed,
        .stacks = stacks,
        .quota_bytes = (int64_t)(config->snapshots.quota_mb * BYTES_PER_MB),
        .profiling = config->profiling,
    };
    flight->route.means = &flight->means;
    if (set_up(flight, config, server, error))
        return flight;
    flight_destroy(flight);
    return NULL;
}

void flight_destroy(struct flight *flight)
{
    if (!flight)
        return;
    os_claim_destroy(flight->presence);
    if (flight->thread) {
        atomic_store(&flight->is_closing, true);
        os_event_signal(flight->news);
        os_thread_join(flight->thread);
    }
    feed_unfollow(flight->means.feed, flight->news);
    os_event_destroy(flight->news);
    trigger_watch_destroy(flight->watch);
    snapshot_store_destroy(flight->means.store);
    free(flight);
}
