#include "server/control.h"

#include <stdio.h>
#include <stdlib.h>

#include "os/clock.h"
#include "os/machine.h"
#include "os/thread.h"
#include "server/feed.h"
#include "server/stack_switch.h"
#include "server/target_phrases.h"
#include "sources/waiter.h"

/* A newcomer's counters begin when it is noticed, so that is looked for more often than an end. */
#define NEWCOMER_CHECK_NS (20 * NS_PER_MS)
#define END_CHECK_NS (100 * NS_PER_MS)
#define TRIM_PERIOD_NS (2 * NS_PER_S)
#define ADOPTION_NS (200 * NS_PER_MS)
#define FIRST_CHUNK_WAIT_NS (5 * NS_PER_S)

struct control {
    struct feed *feed;
    struct monitor_options options;
    struct stack_switch *stacks;
    struct os_thread *thread;
    struct os_event *wake;

    struct os_mutex *lock; /* held through each start and stop, and guards what follows */
    bool is_closing;
    struct waiter *waiter;   /* while waiting, and through the recording of what it caught */
    struct monitor *monitor; /* while recording */
    struct targets targets;  /* the same, unless it is standing */
    bool is_standing;
    struct phrase standing_title;
};

static bool is_waiting(const struct control *control)
{
    return control->waiter && !control->monitor;
}

static void release(struct control *control)
{
    monitor_destroy(control->monitor);
    waiter_close(control->waiter);
    targets_free(&control->targets);
    control->monitor = NULL;
    control->waiter = NULL;
    control->is_standing = false;
}

/* Lets go of everything before it says so: by then no probe is left in the program. */
static void come_to_rest(struct control *control, const char *message)
{
    release(control);
    struct feed_status status;
    feed_status(control->feed, &status);
    feed_set_state(control->feed, *status.recording ? FEED_STOPPED : FEED_IDLE, NULL, message,
                   NULL);
}

static void end_recording(struct control *control)
{
    struct os_ending ending;
    struct note note = control->is_standing ? (struct note){.kind = NOTE_TARGET_RUNNING, .text = ""}
                                            : targets_ending(&control->targets, &ending);
    stack_switch_connect(control->stacks, NULL);
    monitor_stop(control->monitor, &note);
    come_to_rest(control, control->is_standing
                              ? NULL
                              : target_phrases_ending(&control->targets, &note).text);
}

static void end_recording_if_over(struct control *control)
{
    if (control->monitor && !control->is_standing && targets_have_ended(&control->targets))
        end_recording(control);
}

static void tell_of_the_unchosen(struct control *control)
{
    struct phrase message = target_phrases_others(&control->targets);
    if (control->targets.refused)
        phrase_add(&message, " ", "%s", target_phrases_left_out(&control->targets).text);
    if (message.length)
        feed_set_state(control->feed, FEED_RECORDING, NULL, message.text, NULL);
}

/* Records the control's targets from `start_ns`, or from now if that is UNKNOWN. */
static bool begin_recording(struct control *control, int64_t start_ns, struct error *error)
{
    const struct targets *targets = &control->targets;
    struct monitor_options options = control->options;
    options.sources.waiter = control->waiter;
    control->monitor = monitor_create(&options, error);
    /* No chunk comes before the monitor starts, so the old recording outlasts a failure, and a
     * client that hears of the new one finds the probes in place. */
    if (!control->monitor ||
        !monitor_attach(control->monitor, targets->pids.items, targets->pids.count,
                        start_ns == UNKNOWN ? os_clock_ns() : start_ns, error) ||
        !feed_begin(control->feed, target_phrases_title(targets).text, error)) {
        come_to_rest(control, error->text);
        return false;
    }
    monitor_start(control->monitor);
    stack_switch_connect(control->stacks, control->monitor);
    tell_of_the_unchosen(control);
    return true;
}

static void look_for_newcomer(struct control *control)
{
    struct newcomer newcomer;
    struct error error;
    if (!waiter_wait(control->waiter, os_clock_ns(), &newcomer))
        return;
    if (targets_take(&control->targets, newcomer.pid, &error))
        begin_recording(control, newcomer.since_ns, &error);
    else
        come_to_rest(control, error.text);
}

/* What no request asks for: catching the next program, and stopping when the target ends. */
static void keep_watch(void *argument)
{
    struct control *control = argument;
    os_mutex_lock(control->lock);
    while (!control->is_closing) {
        if (is_waiting(control))
            look_for_newcomer(control);
        else if (control->is_standing)
            os_trim_heap();
        else
            end_recording_if_over(control);
        int64_t wake_ns = control->is_standing ? os_clock_ns() + TRIM_PERIOD_NS
                          : control->monitor   ? os_clock_ns() + END_CHECK_NS
                          : control->waiter    ? os_clock_ns() + NEWCOMER_CHECK_NS
                                               : OS_FOREVER;
        os_mutex_unlock(control->lock);
        os_event_wait(control->wake, wake_ns);
        os_mutex_lock(control->lock);
    }
    os_mutex_unlock(control->lock);
}

struct control *control_create(struct feed *feed, const struct monitor_options *options,
                               struct error *error)
{
    struct control *control = calloc(1, sizeof *control);
    if (control) {
        control->feed = feed;
        control->options = *options;
        control->options.output = feed_chunk;
        control->options.is_watched = feed_is_watched;
        control->options.output_context = control->options.watched_context = feed;
        if ((control->stacks = stack_switch_create(feed)) && (control->wake = os_event_create()) &&
            (control->lock = os_mutex_create()) &&
            (control->thread = os_thread_start("control", keep_watch, control)))
            return control;
    }
    control_destroy(control);
    error_set(error, "cannot start the server: out of memory or threads");
    return NULL;
}

/* A target that has just ended must not stand in a request's way. */
static void enter(struct control *control)
{
    os_mutex_lock(control->lock);
    end_recording_if_over(control);
}

static void leave(struct control *control)
{
    os_mutex_unlock(control->lock);
    os_event_signal(control->wake);
}

void control_destroy(struct control *control)
{
    if (!control)
        return;
    if (control->thread) {
        enter(control);
        control->is_closing = true;
        leave(control);
        os_thread_join(control->thread);
        control_stop(control);
    }
    stack_switch_destroy(control->stacks);
    os_event_destroy(control->wake);
    os_mutex_destroy(control->lock);
    free(control);
}

struct stack_switch *control_stack_switch(struct control *control)
{
    return control->stacks;
}

static enum control_outcome refuse_as_busy(const struct control *control, struct error *error)
{
    error_set(error, "%s is being recorded",
              control->is_standing ? control->standing_title.text
                                   : target_phrases_title(&control->targets).text);
    return CONTROL_BUSY;
}

/* Counters count from their first reading, so what the caller does next must come after that. */
static void await_first_chunk(struct control *control)
{
    int64_t now_ns = os_clock_ns();
    feed_watch(control->feed);
    feed_wait_for(control->feed, 0, now_ns + FIRST_CHUNK_WAIT_NS);
    feed_unwatch(control->feed);
}

static enum control_outcome start_on(struct control *control, const struct target_wish *wish,
                                     struct error *error)
{
    if (control->monitor)
        return refuse_as_busy(control, error);
    struct targets targets = {0};
    if (!targets_find(&targets, wish, error)) {
        targets_free(&targets);
        return CONTROL_NO_TARGET;
    }
    release(control);
    control->targets = targets;
    if (!begin_recording(control, UNKNOWN, error))
        return CONTROL_FAILED;
    await_first_chunk(control);
    return CONTROL_STARTED;
}

enum control_outcome control_start(struct control *control, const struct target_wish *wish,
                                   struct error *error)
{
    enter(control);
    enum control_outcome outcome = start_on(control, wish, error);
    leave(control);
    return outcome;
}

static void tell_of_the_wait(struct control *control)
{
    const struct probe_result *lack = waiter_lack(control->waiter);
    struct phrase message = {0};
    phrase_add(&message, "", "Waiting for a new program to %s.",
               lack ? "load ONNX Runtime" : "create an ONNX Runtime session");
    if (lack)
        phrase_add(&message, " ", "It will get counters only, and no inference events: %s",
                   lack->detail);
    feed_set_state(control->feed, FEED_WAITING, NULL, message.text, lack ? lack->fix : NULL);
}

static enum control_outcome start_waiting(struct control *control, struct error *error)
{
    if (control->monitor)
        return refuse_as_busy(control, error);
    if (!control->waiter && !(control->waiter = waiter_open(&control->options.sources, error)))
        return CONTROL_FAILED;
    tell_of_the_wait(control);
    return CONTROL_STARTED;
}

enum control_outcome control_start_next(struct control *control, struct error *error)
{
    enter(control);
    enum control_outcome outcome = start_waiting(control, error);
    leave(control);
    return outcome;
}

static void tell_of_missing_events(struct control *control, bool has_hook_socket)
{
    const char *fix, *why = monitor_tracing_failure(control->monitor, &fix);
    if (!why)
        return;
    struct phrase message = {0};
    phrase_add(&message, "", "%s will get counters only, and no inference events: %s",
               has_hook_socket ? "Programs without the hook" : "Targets", why);
    feed_set_state(control->feed, FEED_RECORDING, NULL, message.text, fix);
}

static bool stand(struct control *control, const struct target_rules *rules,
                  const char *hook_socket, struct error *error)
{
    struct monitor_options options = control->options;
    options.sources.is_standing = control->is_standing = true;
    options.sources.hook_socket = hook_socket;
    control->standing_title = target_phrases_rules(rules, hook_socket);
    control->monitor = monitor_create(&options, error);
    if (!control->monitor || !monitor_stand(control->monitor, rules, error) ||
        !feed_begin(control->feed, control->standing_title.text, error)) {
        come_to_rest(control, error->text);
        return false;
    }
    monitor_start(control->monitor);
    stack_switch_connect(control->stacks, control->monitor);
    if (rules->count)
        tell_of_missing_events(control, hook_socket != NULL);
    await_first_chunk(control);
    return true;
}

bool control_stand(struct control *control, const struct target_rules *rules,
                   const char *hook_socket, struct error *error)
{
    control_stop(control);
    enter(control);
    bool stands = stand(control, rules, hook_socket, error);
    leave(control);
    return stands;
}

bool control_is_standing(struct control *control)
{
    os_mutex_lock(control->lock);
    bool is_standing = control->is_standing;
    os_mutex_unlock(control->lock);
    return is_standing;
}

/* One tick takes the process, and a later one reads it. */
static void adopt(struct control *control, int32_t pid)
{
    monitor_adopt(control->monitor, pid);
    int64_t now_ns = os_clock_ns();
    feed_watch(control->feed);
    feed_wait_for(control->feed, now_ns + ADOPTION_NS, now_ns + FIRST_CHUNK_WAIT_NS);
    feed_unwatch(control->feed);
}

void control_stop(struct control *control)
{
    enter(control);
    if (control->monitor)
        end_recording(control);
    else if (control->waiter)
        come_to_rest(control, NULL);
    leave(control);
}

static bool watch_pid(struct control *control, int32_t pid, struct error *error)
{
    if (control->is_standing) {
        adopt(control, pid);
        return true;
    }
    if (is_waiting(control))
        return error_set(error, "inferspy is waiting for the next session; stop that first");
    if (control->monitor)
        return targets_include(&control->targets, pid) ||
               error_set(error, "%s is being recorded; stop that first",
                         target_phrases_title(&control->targets).text);
    char digits[16];
    snprintf(digits, sizeof digits, "%d", (int)pid);
    return start_on(control, &(struct target_wish){.text = digits}, error) == CONTROL_STARTED;
}

bool control_ensure_watching(struct control *control, int32_t pid, struct error *error)
{
    enter(control);
    bool is_watched = watch_pid(control, pid, error);
    leave(control);
    return is_watched;
}

bool control_mark(struct control *control, const struct mark *mark)
{
    os_mutex_lock(control->lock);
    bool is_recording = control->monitor != NULL;
    if (is_recording)
        monitor_mark(control->monitor, mark);
    os_mutex_unlock(control->lock);
    return is_recording;
}
