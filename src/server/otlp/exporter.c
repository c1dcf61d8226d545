#include "server/otlp/exporter.h"

#include <stdlib.h>

#include "export/otlp/metrics.h"
#include "export/otlp/request.h"
#include "os/clock.h"
#include "os/random.h"
#include "server/otlp/resource.h"
#include "server/otlp/sender.h"
#include "server/otlp/span_queue.h"

#define SPAN_PATIENCE_NS (5 * (60 * NS_PER_S))

/* One signal, and the thread that sends it. */
struct otlp_lane {
    struct otlp_exporter *exporter;
    struct otlp_sender sender;
    struct os_event *wake;
    struct os_thread *thread;
    struct span_queue *queue; /* NULL for metrics */
    struct buffer request;
    bool has_given_up; /* while closing */
};

struct otlp_exporter {
    struct otlp_settings settings;
    otlp_say *say;
    struct buffer resource;
    struct shared_totals *totals;
    struct otlp_lane lanes[OTLP_SIGNALS];
};

static bool is_closing(const struct otlp_lane *lane)
{
    return lane->sender.closing_ns != 0;
}

static void count(const struct otlp_lane *lane, enum total_kind kind, size_t amount)
{
    shared_totals_report(lane->exporter->totals, kind, lane->sender.what, (double)amount);
}

/* Returns early when woken. False once the time has come, or the exporter is closing. */
static bool doze(struct otlp_lane *lane, int64_t until_ns)
{
    size_t drops = lane->queue ? span_queue_take_drops(lane->queue) : 0;
    if (drops)
        count(lane, TOTAL_EXPORT_DROPS, drops);
    return !is_closing(lane) && os_clock_ns() < until_ns && os_event_wait(lane->wake, until_ns);
}

static void sleep_until(struct otlp_lane *lane, int64_t until_ns)
{
    while (doze(lane, until_ns)) {
    }
}

/* Closing cuts a backoff short, but not a wait that the receiver asked for. */
static bool may_post_last(struct otlp_lane *lane)
{
    const struct otlp_sender *sender = &lane->sender;
    if (lane->has_given_up || max_i64(os_clock_ns(), sender->throttled_ns) >= sender->closing_ns)
        return false;
    while (os_event_wait(lane->wake, sender->throttled_ns)) {
    }
    return true;
}

static enum otlp_outcome post_until(struct otlp_lane *lane, int64_t expiry_ns, int64_t *rejected)
{
    for (;;) {
        bool is_last = is_closing(lane);
        if (is_last && !may_post_last(lane))
            return OTLP_TRY_AGAIN;
        enum otlp_outcome outcome = otlp_sender_post(&lane->sender, &lane->request, rejected);
        if (outcome != OTLP_TRY_AGAIN || (!is_last && lane->sender.retry_ns >= expiry_ns))
            return outcome;
        /* A receiver that names a time is alive, and so worth another try even now. */
        lane->has_given_up = is_last && lane->sender.throttled_ns <= os_clock_ns();
        sleep_until(lane, lane->sender.retry_ns);
    }
}

/* Sends the lane's request, which holds that many items, and counts what became of it. */
static bool deliver(struct otlp_lane *lane, size_t items, int64_t expiry_ns)
{
    int64_t rejected = 0;
    bool is_accepted =
        !lane->request.failed && post_until(lane, expiry_ns, &rejected) == OTLP_ACCEPTED;
    count(lane, is_accepted ? TOTAL_EXPORTS : TOTAL_EXPORT_FAILURES, 1);
    count(lane, TOTAL_EXPORT_DROPS,
          is_accepted && (size_t)rejected < items ? (size_t)rejected : items);
    return is_accepted;
}

/* `accepted` is the last snapshot that arrived. Deltas count from it, so an outage loses none. */
static void send_metrics(struct otlp_lane *lane, struct totals_snapshot *accepted,
                         int64_t expiry_ns)
{
    const struct otlp_exporter *exporter = lane->exporter;
    bool is_delta = exporter->settings.is_delta;
    struct totals_snapshot now;
    if (shared_totals_take(exporter->totals, "otlp", &now)) {
        buffer_clear(&lane->request);
        struct otlp_request request = otlp_request_begin(&lane->request, &exporter->resource);
        size_t points = otlp_metrics_add(&lane->request, &now, is_delta ? accepted : NULL);
        otlp_request_end(&lane->request, request);
        if (deliver(lane, points, expiry_ns) && is_delta) {
            totals_snapshot_free(accepted);
            *accepted = now;
            return;
        }
    }
    totals_snapshot_free(&now);
}

/* Metrics need no queue: a request is retried until the next is due, which holds all that it did.
 */
static void run_metrics(void *context)
{
    struct otlp_lane *lane = context;
    int64_t interval_ns = lane->sender.to->interval_ns, due_ns = os_clock_ns() + interval_ns;
    struct totals_snapshot accepted = {0};
    for (bool is_last = false; !is_last;) {
        sleep_until(lane, max_i64(due_ns, lane->sender.retry_ns));
        is_last = is_closing(lane);
        due_ns += (max_i64(0, os_clock_ns() - due_ns) / interval_ns + 1) * interval_ns;
        send_metrics(lane, &accepted, due_ns);
    }
    totals_snapshot_free(&accepted);
}

/* False if there was none. */
static bool send_span_batch(struct otlp_lane *lane)
{
    buffer_clear(&lane->request);
    struct otlp_request request = otlp_request_begin(&lane->request, &lane->exporter->resource);
    size_t spans = span_queue_take(lane->queue, &lane->request);
    otlp_request_end(&lane->request, request);
    if (spans)
        deliver(lane, spans, os_clock_ns() + SPAN_PATIENCE_NS);
    return spans > 0;
}

static void run_spans(void *context)
{
    struct otlp_lane *lane = context;
    while (!is_closing(lane)) {
        int64_t due_ns = os_clock_ns() + lane->sender.to->interval_ns;
        sleep_until(lane, lane->sender.retry_ns);
        while (!span_queue_has_full_batch(lane->queue) && doze(lane, due_ns)) {
        }
        send_span_batch(lane);
    }
    while (send_span_batch(lane)) {
    }
}

struct otlp_exporter *otlp_exporter_create(const struct config *config, otlp_say *say,
                                           struct error *error)
{
    struct otlp_exporter *exporter = calloc(1, sizeof *exporter);
    if (!exporter) {
        error_no_memory(error);
        return NULL;
    }
    exporter->say = say;
    if (otlp_settings_read(&exporter->settings, config, say, error) &&
        otlp_resource_describe(&exporter->resource, &exporter->settings.resource, error))
        return exporter;
    otlp_exporter_destroy(exporter);
    return NULL;
}

static bool start_lane(struct otlp_exporter *exporter, enum otlp_signal signal, struct error *error)
{
    struct otlp_lane *lane = &exporter->lanes[signal];
    struct otlp_sender *sender = &lane->sender;
    bool is_spans = signal == OTLP_TRACES;
    lane->exporter = exporter;
    sender->to = &exporter->settings.to[signal];
    sender->what = is_spans ? "spans" : "metrics";
    sender->say = exporter->say;
    if (!os_random(&sender->chance, sizeof sender->chance, error))
        return false;
    if (!(lane->wake = os_event_create()))
        return error_no_memory(error);
    if (is_spans && !(lane->queue = span_queue_create(&exporter->settings, lane->wake, error)))
        return false;
    /* They start at 0, so that a rate shows the first failure. */
    count(lane, TOTAL_EXPORTS, 0);
    count(lane, TOTAL_EXPORT_FAILURES, 0);
    count(lane, TOTAL_EXPORT_DROPS, 0);
    exporter->say("Sending OTLP %s to %s", sender->what, sender->to->endpoint.url);
    if (!(lane->thread = os_thread_start("otlp", is_spans ? run_spans : run_metrics, lane)))
        return error_set(error, "cannot start OTLP: out of memory or threads");
    if (is_spans)
        shared_totals_on_slow(exporter->totals, exporter->settings.slow_ns, span_queue_add,
                              lane->queue);
    return true;
}

bool otlp_exporter_start(struct otlp_exporter *exporter, struct shared_totals *totals,
                         struct error *error)
{
    exporter->totals = totals;
    for (enum otlp_signal signal = 0; signal < OTLP_SIGNALS; signal++)
        if (exporter->settings.to[signal].is_on && !start_lane(exporter, signal, error))
            return false;
    return true;
}

void otlp_exporter_destroy(struct otlp_exporter *exporter)
{
    if (!exporter)
        return;
    if (exporter->lanes[OTLP_TRACES].queue)
        shared_totals_on_slow(exporter->totals, 0, NULL, NULL);
    for (struct otlp_lane *lane = exporter->lanes; lane < exporter->lanes + OTLP_SIGNALS; lane++) {
        if (!lane->thread)
            continue;
        lane->sender.closing_ns = os_clock_ns() + lane->sender.to->timeout_ns / 2;
        os_event_signal(lane->wake);
    }
    for (struct otlp_lane *lane = exporter->lanes; lane < exporter->lanes + OTLP_SIGNALS; lane++) {
        if (lane->thread)
            os_thread_join(lane->thread);
        span_queue_destroy(lane->queue);
        os_event_destroy(lane->wake);
        buffer_free(&lane->request);
    }
    buffer_free(&exporter->resource);
    otlp_settings_free(&exporter->settings);
    free(exporter);
}
