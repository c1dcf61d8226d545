#include "server/chat_exchange.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "os/clock.h"
#include "os/thread.h"
#include "server/chat_process.h"
#include "server/chat_usage.h"
#include "server/control.h"

/* How often the connection's thread gets to see whether its client is still there. */
#define LOOK_NS (100 * NS_PER_MS)

struct exchange {
    struct chat_service *service;
    struct chat_order order;
    struct os_thread *thread;
    atomic_bool is_abandoned;

    /* The exchange's thread writes one event here at a time. */
    struct buffer event;
    struct json *json;

    struct os_event *has_news;
    struct os_mutex *lock; /* guards what follows */
    struct buffer queue;   /* bounded by the limits on a response */
    bool is_over;
};

static struct json *begin_event(struct exchange *exchange, const char *name)
{
    buffer_clear(&exchange->event);
    buffer_add_text(&exchange->event, "event: ");
    buffer_add_text(&exchange->event, name);
    buffer_add_text(&exchange->event, "\ndata: ");
    json_begin_object(exchange->json, NULL);
    return exchange->json;
}

static void send_event(struct exchange *exchange)
{
    json_end_object(exchange->json);
    json_end_line(exchange->json);
    buffer_add_text(&exchange->event, "\n");
    os_mutex_lock(exchange->lock);
    buffer_add(&exchange->queue, exchange->event.bytes, exchange->event.size);
    exchange->queue.failed |= exchange->event.failed;
    os_mutex_unlock(exchange->lock);
    os_event_signal(exchange->has_news);
}

static bool has_left(void *context)
{
    return atomic_load(&((struct exchange *)context)->is_abandoned);
}

static void send_delta(void *context, const char *text, const char *reasoning)
{
    struct json *json = begin_event(context, "delta");
    json_text(json, "text", text);
    json_text(json, "reasoning", reasoning);
    send_event(context);
}

static void send_error(struct exchange *exchange, const struct chat_failure *failure)
{
    struct json *json = begin_event(exchange, "error");
    json_text(json, "error", failure->error.text);
    json_text(json, "fix", failure->fix);
    send_event(exchange);
}

static void send_done(struct exchange *exchange, const struct chat_response *response)
{
    struct json *json = begin_event(exchange, "done");
    json_integer(json, "start_ns", response->start_ns);
    json_integer(json, "end_ns", response->end_ns);
    json_text(json, "finish_reason", *response->finish_reason ? response->finish_reason : NULL);
    json_number(json, "first_token_ms",
                response->first_output_ns == UNKNOWN
                    ? NAN
                    : (double)(response->first_output_ns - response->start_ns) / NS_PER_MS);
    json_known(json, "tokens", response->tokens);
    json_bool(json, "tokens_estimated", response->tokens_estimated);
    json_number(json, "tokens_per_s", response->tokens_per_s);
    send_event(exchange);
}

/* The port is looked up for each response, since the server may have been started again. */
static void prepare_usage(struct exchange *exchange, struct chat_usage *usage)
{
    struct chat_service *service = exchange->service;
    struct chat_process process;
    if (!chat_process_find(&service->client.endpoint, &process, &usage->failure))
        return;
    usage->pid = process.pid;
    if (!exchange->order.wants_usage ||
        !control_ensure_watching(service->control, process.pid, &usage->failure.error))
        return;
    struct feed_status status;
    feed_status(service->feed, &status);
    memcpy(usage->recording, status.recording, sizeof usage->recording);
}

static void add_mark(const struct exchange *exchange, const struct chat_response *response,
                     int32_t pid)
{
    control_mark(exchange->service->control, &(struct mark){
                                                 .kind = MARK_CHAT_RESPONSE,
                                                 .start_ns = response->start_ns,
                                                 .end_ns = response->end_ns,
                                                 .pid = pid,
                                                 .first_output_ns = response->first_output_ns,
                                                 .tokens = response->tokens,
                                                 .name = exchange->order.model,
                                             });
}

static void converse(void *argument)
{
    struct exchange *exchange = argument;
    struct chat_service *service = exchange->service;
    const struct chat_listener listener = {has_left, send_delta, exchange};
    struct chat_usage usage = {.feed = service->feed, .pid = UNKNOWN};
    prepare_usage(exchange, &usage);

    struct chat_response response;
    struct chat_failure failure;
    unsigned turn = atomic_fetch_add(&service->responses_begun, 1) + 1;
    usage.overlaps_another = atomic_fetch_add(&service->responding, 1) > 0;
    bool succeeded = chat_client_respond(&service->client, &exchange->order.completion_request,
                                         &listener, &response, &failure);
    atomic_fetch_sub(&service->responding, 1);
    usage.overlaps_another |= atomic_load(&service->responses_begun) != turn;

    if (response.was_accepted)
        add_mark(exchange, &response, usage.pid);
    if (!succeeded)
        send_error(exchange, &failure);
    send_done(exchange, &response);
    if (exchange->order.wants_usage && !has_left(exchange)) {
        feed_watch(service->feed); /* so that chunks come sooner */
        chat_usage_measure(&usage, &response, &listener);
        feed_unwatch(service->feed);
        chat_usage_write(begin_event(exchange, "usage"), &usage, &response);
        send_event(exchange);
        chat_usage_free(&usage);
    }
    os_mutex_lock(exchange->lock);
    exchange->is_over = true;
    os_mutex_unlock(exchange->lock);
    os_event_signal(exchange->has_news);
}

static enum http_flow next_events(void *context, struct buffer *out)
{
    struct exchange *exchange = context;
    os_event_wait(exchange->has_news, os_clock_ns() + LOOK_NS);
    os_mutex_lock(exchange->lock);
    buffer_add(out, exchange->queue.bytes, exchange->queue.size);
    exchange->queue.size = 0;
    enum http_flow flow = exchange->queue.failed ? HTTP_BROKEN
                          : exchange->is_over    ? HTTP_DONE
                                                 : HTTP_MORE;
    os_mutex_unlock(exchange->lock);
    return flow;
}

/* Hanging up on the chat server is what makes it stop. */
static void close_exchange(void *context)
{
    struct exchange *exchange = context;
    atomic_store(&exchange->is_abandoned, true);
    if (exchange->thread)
        os_thread_join(exchange->thread);
    atomic_fetch_sub(&exchange->service->exchanges, 1);
    json_destroy(exchange->json);
    buffer_free(&exchange->event);
    buffer_free(&exchange->queue);
    buffer_free(&exchange->order.completion_request);
    os_event_destroy(exchange->has_news);
    os_mutex_destroy(exchange->lock);
    free(exchange);
}

void chat_exchange_serve(struct chat_service *service, struct chat_order *order,
                         struct http_request *request)
{
    struct exchange *exchange = calloc(1, sizeof *exchange);
    if (!exchange) {
        http_reply_error(request, 500, NULL, "out of memory");
        return;
    }
    exchange->service = service;
    exchange->order = *order;
    order->completion_request = (struct buffer){0};
    if (atomic_fetch_add(&service->exchanges, 1) >= CHAT_MOST_EXCHANGES) {
        http_reply_error(request, 429, "wait for one to end, or stop it",
                         "%d responses are under way already", CHAT_MOST_EXCHANGES);
    } else if ((exchange->json = json_create_in(&exchange->event, false)) &&
               (exchange->has_news = os_event_create()) && (exchange->lock = os_mutex_create()) &&
               (exchange->thread = os_thread_start("chat", converse, exchange))) {
        http_reply_stream(request, HTTP_EVENTS,
                          &(struct http_stream){next_events, close_exchange, exchange});
        return;
    } else {
        http_reply_error(request, 500, NULL, "out of memory or threads");
    }
    close_exchange(exchange);
}
