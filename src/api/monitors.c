/* A monitor in somebody else's program: `attach`'s sampler, recording into `serve`'s feed. */
#include <stdlib.h>
#include <string.h>

#include "api/latest.h"
#include "api/summaries.h"
#include "monitor/monitor.h"
#include "monitor/targets.h"
#include "monitor/targets_match.h"
#include "os/clock.h"
#include "os/file.h"
#include "server/feed.h"
#include "sources/devices/devices.h"
#include "timeline/file.h"

#define SMALLEST_BUFFER ((uint64_t)64 << 10)
#define LARGEST_BUFFER ((uint64_t)64 << 30)
#define LONGEST_NAME 256
#define PATIENCE_NS (30 * NS_PER_S)
/* After a caller asks for metrics, chunks come quickly for this long. */
#define INTEREST_NS (2 * NS_PER_S)

struct inferspy_monitor {
    struct monitor_options options;
    char *target, *gpu, *hook_path;
    int32_t owner_pid;
    struct feed *feed;
    _Atomic int64_t asked_ns;

    struct os_mutex *turn; /* held all through a start or a stop */
    struct os_mutex *lock; /* guards what follows; never held for long */
    struct monitor *running;
    struct targets targets;
    struct latest *latest; /* NULL until it has started */
    int64_t start_ns;
    bool target_had_ended;
};

static void take_chunk(void *context, const uint8_t *chunk, size_t size)
{
    inferspy_monitor *monitor = context;
    /* Whoever waits on the feed then finds the metrics as new as it is. */
    os_mutex_lock(monitor->lock);
    latest_add_chunk(monitor->latest, chunk, size);
    os_mutex_unlock(monitor->lock);
    feed_chunk(monitor->feed, chunk, size);
}

static bool is_watched(void *context)
{
    inferspy_monitor *monitor = context;
    return feed_is_watched(monitor->feed) || os_clock_ns() < monitor->asked_ns + INTEREST_NS;
}

static inferspy_result read_options(const inferspy_options *given, inferspy_options *options)
{
    *options = (inferspy_options){.size = sizeof *options};
    if (!given)
        return INFERSPY_OK;
    inferspy_result result = api_check_sized(given, "options");
    if (result)
        return result;
    for (size_t i = sizeof *options; i < given->size; i++)
        if (((const uint8_t *)given)[i])
            return api_fail(INFERSPY_ERROR_ARGUMENT,
                            "an option is set that libinferspy " INFERSPY_VERSION " does not have");
    api_copy_sized(options, given);

    struct error error;
    if (options->sampling_rate_hz < 0 || options->sampling_rate_hz > MONITOR_MAX_HZ)
        return api_fail(INFERSPY_ERROR_ARGUMENT, "sampling_rate_hz takes 1 to %d, not %d",
                        MONITOR_MAX_HZ, (int)options->sampling_rate_hz);
    if (options->buffer_bytes &&
        (options->buffer_bytes < SMALLEST_BUFFER || options->buffer_bytes > LARGEST_BUFFER))
        return api_fail(INFERSPY_ERROR_ARGUMENT, "buffer_bytes takes 64 KiB to 64 GiB");
    if (options->target && !*options->target)
        return api_fail(INFERSPY_ERROR_ARGUMENT, "the target is empty");
    if (options->gpu && strcmp(options->gpu, "auto") == 0)
        options->gpu = NULL;
    if (options->gpu && !devices_check_choice(options->gpu, &error))
        return api_fail(INFERSPY_ERROR_ARGUMENT, "%s", error.text);
    if (options->target && target_pid(options->target) == os_own_pid())
        options->target = NULL;
    return INFERSPY_OK;
}

/* False when out of memory. */
static bool keep_text(char **copy, const char *text)
{
    size_t size = text ? strlen(text) + 1 : 0;
    if (text && (*copy = malloc(size)))
        memcpy(*copy, text, size);
    return !text || *copy;
}

static void free_monitor(inferspy_monitor *monitor)
{
    latest_destroy(monitor->latest);
    feed_destroy(monitor->feed);
    os_mutex_destroy(monitor->turn);
    os_mutex_destroy(monitor->lock);
    free(monitor->target);
    free(monitor->gpu);
    free(monitor->hook_path);
    free(monitor);
}

inferspy_result inferspy_monitor_create(const inferspy_options *options, inferspy_monitor **monitor)
{
    if (!monitor)
        return api_fail_for_null("monitor");
    *monitor = NULL;
    inferspy_options wanted;
    inferspy_result result = read_options(options, &wanted);
    if (result)
        return result;
    inferspy_monitor *made = calloc(1, sizeof *made);
    if (!made)
        return api_fail_for_memory();
    const struct feed_options keeping = {.max_bytes = (size_t)wanted.buffer_bytes,
                                         .max_age_ns = TIME_LIMIT_NS};
    if (!keep_text(&made->target, wanted.target) || !keep_text(&made->gpu, wanted.gpu) ||
        !keep_text(&made->hook_path, wanted.hook_path) || !(made->turn = os_mutex_create()) ||
        !(made->lock = os_mutex_create()) || !(made->feed = feed_create(&keeping, NULL))) {
        free_monitor(made);
        return api_fail_for_memory();
    }
    made->owner_pid = os_own_pid();
    made->asked_ns = -INTEREST_NS;
    made->options = (struct monitor_options){
        .hz = wanted.sampling_rate_hz ? wanted.sampling_rate_hz : MONITOR_DEFAULT_HZ,
        .output = take_chunk,
        .output_context = made,
        .is_watched = is_watched,
        .watched_context = made,
        .is_guest = true,
        .sources = {.gpu = made->gpu,
                    .hooks_itself = !made->target,
                    .no_sessions = wanted.counters_only != 0,
                    .hook_path = made->hook_path},
    };
    *monitor = made;
    return INFERSPY_OK;
}

/* A forked child has none of its threads, and may have copied its locks while they were held. */
static inferspy_result check_monitor(const inferspy_monitor *monitor)
{
    if (!monitor)
        return api_fail_for_null("monitor");
    if (monitor->owner_pid != os_own_pid())
        return api_fail(INFERSPY_ERROR_STATE,
                        "the monitor was created before a fork, by process %d",
                        (int)monitor->owner_pid);
    return INFERSPY_OK;
}

static inferspy_result refuse_as_unstarted(void)
{
    return api_fail(INFERSPY_ERROR_STATE, "the monitor has not been started");
}

static bool find_targets(const inferspy_monitor *monitor, struct targets *targets,
                         struct error *error)
{
    return monitor->target
               ? targets_find(targets, &(struct target_wish){.text = monitor->target}, error)
               : targets_take(targets, monitor->owner_pid, error);
}

/* NULL on failure. */
static struct monitor *begin(inferspy_monitor *monitor, const struct targets *targets,
                             struct error *error)
{
    struct monitor *running = monitor_create(&monitor->options, error);
    struct latest *latest = latest_create();
    if (!running || !(latest || error_no_memory(error)) || !feed_begin(monitor->feed, "", error)) {
        latest_destroy(latest);
        monitor_destroy(running);
        return NULL;
    }
    os_mutex_lock(monitor->lock);
    latest_destroy(monitor->latest);
    monitor->latest = latest;
    monitor->start_ns = os_clock_ns();
    monitor->target_had_ended = false;
    os_mutex_unlock(monitor->lock);
    if (monitor_attach(running, targets->pids.items, targets->pids.count, monitor->start_ns, error))
        return running;
    monitor_destroy(running);
    feed_set_state(monitor->feed, FEED_STOPPED, NULL, NULL, NULL);
    return NULL;
}

static inferspy_result start(inferspy_monitor *monitor)
{
    if (monitor->running)
        return api_fail(INFERSPY_ERROR_STATE, "the monitor is running already");
    struct error error;
    struct targets targets = {0};
    bool found = find_targets(monitor, &targets, &error);
    struct monitor *running = found ? begin(monitor, &targets, &error) : NULL;
    if (!running) {
        targets_free(&targets);
        return api_fail(found ? INFERSPY_ERROR_RESOURCES : INFERSPY_ERROR_TARGET, "%s", error.text);
    }
    /* Counters count from their first reading, so the caller's work must come after that. */
    feed_watch(monitor->feed);
    monitor_start(running);
    feed_wait_for(monitor->feed, 0, os_clock_ns() + PATIENCE_NS);
    feed_unwatch(monitor->feed);
    os_mutex_lock(monitor->lock);
    monitor->running = running;
    monitor->targets = targets;
    os_mutex_unlock(monitor->lock);
    return INFERSPY_OK;
}

static inferspy_result stop(inferspy_monitor *monitor)
{
    struct monitor *running = monitor->running;
    if (!running)
        return INFERSPY_OK;
    struct os_ending ending;
    os_mutex_lock(monitor->lock);
    monitor->running = NULL;
    struct note note = targets_ending(&monitor->targets, &ending);
    monitor->target_had_ended = note.kind != NOTE_TARGET_RUNNING;
    os_mutex_unlock(monitor->lock);
    monitor_stop(running, &note);
    monitor_destroy(running);
    targets_free(&monitor->targets);
    feed_set_state(monitor->feed, FEED_STOPPED, NULL, NULL, NULL);
    return INFERSPY_OK;
}

static inferspy_result in_turn(inferspy_monitor *monitor,
                               inferspy_result (*change)(inferspy_monitor *))
{
    inferspy_result result = check_monitor(monitor);
    if (result)
        return result;
    os_mutex_lock(monitor->turn);
    result = change(monitor);
    os_mutex_unlock(monitor->turn);
    return result;
}

inferspy_result inferspy_monitor_start(inferspy_monitor *monitor)
{
    return in_turn(monitor, start);
}

inferspy_result inferspy_monitor_stop(inferspy_monitor *monitor)
{
    return in_turn(monitor, stop);
}

void inferspy_monitor_destroy(inferspy_monitor *monitor)
{
    if (!monitor || monitor->owner_pid != os_own_pid())
        return;
    stop(monitor);
    free_monitor(monitor);
}

inferspy_result inferspy_monitor_latest_metrics(inferspy_monitor *monitor,
                                                inferspy_metrics *metrics)
{
    inferspy_result result = check_monitor(monitor);
    if (result || (result = api_check_sized(metrics, "metrics")))
        return result;
    monitor->asked_ns = os_clock_ns();
    inferspy_metrics now;
    os_mutex_lock(monitor->lock);
    if (!monitor->latest) {
        result = refuse_as_unstarted();
    } else if (!latest_metrics(monitor->latest, &now)) {
        result = api_fail_for_memory();
    } else {
        now.is_running = monitor->running != NULL;
        now.target_has_ended =
            monitor->running ? targets_have_ended(&monitor->targets) : monitor->target_had_ended;
        api_copy_sized(metrics, &now);
    }
    os_mutex_unlock(monitor->lock);
    return result;
}

inferspy_result inferspy_monitor_mark(inferspy_monitor *monitor, const char *name, int64_t start_ns,
                                      int64_t end_ns)
{
    inferspy_result result = check_monitor(monitor);
    if (result)
        return result;
    if (!name || !*name || strlen(name) > LONGEST_NAME)
        return api_fail(INFERSPY_ERROR_ARGUMENT, "a span's name takes 1 to %d bytes", LONGEST_NAME);
    if (start_ns < 0 || end_ns < start_ns || end_ns > os_clock_ns())
        return api_fail(INFERSPY_ERROR_ARGUMENT,
                        "a span's start and end must be readings of inferspy_now_ns(), in order");
    os_mutex_lock(monitor->lock);
    if (!monitor->running)
        result = api_fail(INFERSPY_ERROR_STATE, "the monitor is not running");
    else if (end_ns < monitor->start_ns)
        result = api_fail(INFERSPY_ERROR_ARGUMENT, "the span ended before the monitor started");
    else
        monitor_mark(monitor->running, &(struct mark){
                                           .kind = MARK_USER,
                                           .start_ns = max_i64(start_ns, monitor->start_ns),
                                           .end_ns = end_ns,
                                           .pid = monitor->owner_pid,
                                           .first_output_ns = UNKNOWN,
                                           .tokens = UNKNOWN,
                                           .name = name,
                                       });
    os_mutex_unlock(monitor->lock);
    return result;
}

/* Takes the buffer, once it holds all that happened before the call. */
static inferspy_result take_buffer(inferspy_monitor *monitor, struct ring_excerpt *excerpt)
{
    inferspy_result result = check_monitor(monitor);
    if (result)
        return result;
    int64_t now_ns = os_clock_ns();
    feed_wait_for(monitor->feed, now_ns + MONITOR_JOIN_DELAY_NS, now_ns + PATIENCE_NS);
    char id[FEED_ID_BYTES];
    if (!feed_take_all(monitor->feed, id, excerpt))
        return api_fail_for_memory();
    return excerpt->chunks.count ? INFERSPY_OK : refuse_as_unstarted();
}

static inferspy_result replay_buffer(void *monitor, const struct consumer *consumer,
                                     struct losses *losses)
{
    struct ring_excerpt excerpt = {0};
    inferspy_result result = take_buffer(monitor, &excerpt);
    if (!result && !ring_excerpt_read(&excerpt, 0, INT64_MAX, consumer, losses))
        result = api_fail_for_memory();
    losses->cut_short = false; /* it has merely not ended yet */
    ring_excerpt_free(&excerpt);
    return result;
}

inferspy_result inferspy_monitor_statistics(inferspy_monitor *monitor,
                                            inferspy_statistics *statistics)
{
    return api_statistics(replay_buffer, monitor, statistics);
}

inferspy_result inferspy_monitor_report(inferspy_monitor *monitor, char **json)
{
    return api_report(replay_buffer, monitor, json);
}

/* Flags it as the last, so that a file from a monitor that runs on is not taken to be cut short. */
static bool append_as_last(struct recording_file *file, const struct ring_chunk *chunk)
{
    struct chunk_header header = chunk->header;
    header.flags |= CHUNK_IS_LAST;
    struct buffer records = {0}, sealed = {0};
    uint8_t *room = buffer_reserve(&records, header.record_bytes + 1);
    records.size = header.record_bytes;
    bool made = room && chunk_unpack(chunk->bytes, &chunk->header, room) &&
                chunk_seal(&sealed, &header, &records);
    if (made)
        recording_file_append(file, sealed.bytes, sealed.size, NULL);
    buffer_free(&records);
    buffer_free(&sealed);
    return made;
}

static inferspy_result write_file(const struct ring_excerpt *excerpt, const char *path,
                                  bool overwrite)
{
    struct error error;
    struct recording_file *file = recording_file_create(path, overwrite, &error);
    if (!file && strstr(error.text, "add --force"))
        return api_fail(INFERSPY_ERROR_FILE,
                        "%s already exists: choose another name, or overwrite it", path);
    if (!file)
        return api_fail(INFERSPY_ERROR_FILE, "%s", error.text);
    size_t last = excerpt->chunks.count - 1;
    for (size_t i = 0; i < last; i++)
        recording_file_append(file, excerpt->chunks.items[i]->bytes, excerpt->chunks.items[i]->size,
                              NULL);
    bool whole = append_as_last(file, excerpt->chunks.items[last]) || error_no_memory(&error);
    if (recording_file_close(file, &error) && whole)
        return INFERSPY_OK;
    os_file_remove(path);
    return api_fail(INFERSPY_ERROR_FILE, "%s", error.text);
}

inferspy_result inferspy_monitor_save(inferspy_monitor *monitor, const char *path, int overwrite)
{
    if (!path)
        return api_fail_for_null("path");
    struct ring_excerpt excerpt = {0};
    inferspy_result result = take_buffer(monitor, &excerpt);
    if (!result)
        result = write_file(&excerpt, path, overwrite != 0);
    ring_excerpt_free(&excerpt);
    return result;
}
