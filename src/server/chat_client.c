#include "server/chat_client.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "formats/sse_reader.h"
#include "os/clock.h"
#include "os/http_client.h"
#include "server/playground.h"

#define MOST_BODY_BYTES SSE_READER_MAX_BYTES
#define MOST_OUTPUT_BYTES ((size_t)4 << 20)
#define MOST_PIECES 250000
#define MODELS_TIMEOUT_NS (15 * NS_PER_S)
#define QUOTED_BYTES 400

#define FIX_START "start the server, or start inferspy with its URL after --chat"
#define FIX_URL "give --chat the base URL of the server's OpenAI API, which mostly ends in /v1"
#define FIX_LOG "see the server's log: it may have crashed or run out of memory"
#define FIX_SLOW "try again once its model has loaded, or raise --chat-timeout"

struct call {
    const struct chat_client *client;
    const struct chat_listener *listener;
    struct chat_failure *failure;
    bool has_failed;
    bool lost_touch; /* it failed because the server fell silent, or hung up */
    struct os_fetch fetch;
    int64_t timeout_ns, heard_ns; /* silence counts from the latest output */
    struct buffer body;           /* what has come, until it proves to be a stream */

    /* Of a completion. */
    struct chat_response *response;
    struct sse_reader reader;
    bool is_stream, is_done;
    int64_t pieces, read_ns, last_token_ns;
    size_t output_bytes;
};

/* Always false. */
PRINTF_LIKE(3, 4) static bool fail(struct call *call, const char *fix, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(call->failure->error.text, sizeof call->failure->error.text, format, arguments);
    va_end(arguments);
    call->failure->fix = fix;
    call->has_failed = true;
    return false;
}

struct quotation {
    char text[QUOTED_BYTES];
};

static struct quotation quote(const void *bytes, size_t size)
{
    struct quotation quotation;
    text_copy_bytes(quotation.text, sizeof quotation.text, size ? bytes : "", size);
    return quotation;
}

static const char *url_of(const struct call *call)
{
    return call->client->endpoint.url;
}

static bool is_accepted(const struct call *call)
{
    return call->fetch.status / 100 == 2;
}

static bool keeps_waiting(void *context)
{
    struct call *call = context;
    if (call->listener->has_left(call->listener->context))
        return fail(call, NULL, "the request was given up");
    if (os_clock_ns() - max_i64(call->heard_ns, call->fetch.start_ns) < call->timeout_ns)
        return true;
    call->lost_touch = true;
    double seconds = (double)call->timeout_ns / NS_PER_S;
    if (call->pieces)
        return fail(call, FIX_SLOW, "%s stalled mid-response: no token came for %g s", url_of(call),
                    seconds);
    return fail(call, FIX_SLOW, "%s is too slow: no answer came in %g s", url_of(call), seconds);
}

static bool fail_as_too_long(struct call *call)
{
    return fail(call, FIX_URL, "%s sent more than %zu MiB in one piece", url_of(call),
                MOST_BODY_BYTES >> 20);
}

static bool keep_body(void *context, const uint8_t *bytes, size_t size)
{
    struct call *call = context;
    if (call->body.size + size > MOST_BODY_BYTES)
        return fail_as_too_long(call);
    buffer_add(&call->body, bytes, size);
    return !call->body.failed || fail(call, NULL, "out of memory");
}

static const char *fix_for_status(int status)
{
    if (status / 100 == 3)
        return "redirects are not followed, so give --chat the URL that it leads to";
    if (status == 401 || status == 403)
        return "start inferspy with the server's API key in " PLAYGROUND_KEY_VARIABLE;
    if (status == 404 || status == 405)
        return "check the model's name, and that --chat has the base URL, which mostly ends in /v1";
    return status == 429 || status == 503 ? "try again in a moment" : NULL;
}

static bool fail_for_status(struct call *call)
{
    struct quotation cause = quote(call->body.bytes, call->body.size);
    struct chat_reply reply;
    if (chat_reply_parse(call->body.bytes, call->body.size, &reply)) {
        if (reply.error && *reply.error)
            cause = quote(reply.error, strlen(reply.error));
        chat_reply_free(&reply);
    }
    return fail(call, fix_for_status(call->fetch.status), "%s answered with HTTP status %d%s%s",
                url_of(call), call->fetch.status, *cause.text ? ": " : "", cause.text);
}

static bool fail_as_foreign(struct call *call, const struct buffer *bytes)
{
    return fail(call, FIX_URL, "%s did not answer as an OpenAI-compatible server does: %s",
                url_of(call), bytes->size ? quote(bytes->bytes, bytes->size).text : "(nothing)");
}

static bool fail_as_cut_off(struct call *call)
{
    call->lost_touch = true;
    return fail(call, FIX_LOG, "%s was cut off %s", url_of(call),
                call->pieces ? "mid-response" : "before it answered");
}

/* True if an answer with a good status came to its end, or was stopped for no fault. */
static bool perform(struct call *call)
{
    call->fetch.endpoint = &call->client->endpoint;
    call->fetch.key = call->client->key;
    call->fetch.keeps_waiting = keeps_waiting;
    call->fetch.context = call;
    struct error cause;
    enum os_fetch_outcome outcome = os_fetch(&call->fetch, &cause);
    if (call->fetch.status >= 300)
        return fail_for_status(call);
    if (outcome == FETCH_UNREACHABLE)
        return fail(call, FIX_START, "cannot reach %s: %s", url_of(call), cause.text);
    if (outcome == FETCH_CUT_OFF)
        return fail_as_cut_off(call);
    if (outcome == FETCH_FAILED)
        return fail(call, NULL, "cannot talk to %s: %s", url_of(call), cause.text);
    return !call->has_failed;
}

bool chat_client_list_models(const struct chat_client *client, const struct chat_listener *listener,
                             struct chat_reply *models, struct chat_failure *failure)
{
    struct call call = {.client = client,
                        .listener = listener,
                        .failure = failure,
                        .fetch = {.route = "/models", .take = keep_body},
                        .timeout_ns = min_i64(client->timeout_ns, MODELS_TIMEOUT_NS)};
    if (perform(&call)) {
        bool is_json = chat_reply_parse(call.body.bytes, call.body.size, models);
        if (!is_json || !models->lists_models)
            fail_as_foreign(&call, &call.body);
        if (is_json && call.has_failed)
            chat_reply_free(models);
    }
    buffer_free(&call.body);
    return !call.has_failed;
}

/* Completions. */

static bool take_output(struct call *call, const struct chat_reply *reply)
{
    size_t size = strlen(reply->text) + strlen(reply->reasoning);
    if (!size)
        return true;
    if (call->output_bytes + size > MOST_OUTPUT_BYTES || call->pieces == MOST_PIECES)
        return fail(call, "limit the response's tokens",
                    "the response was stopped at the limit of %zu MiB or %d pieces",
                    MOST_OUTPUT_BYTES >> 20, MOST_PIECES);
    call->output_bytes += size;
    if (!call->pieces++)
        call->response->first_output_ns = call->read_ns;
    call->heard_ns = call->last_token_ns = call->read_ns;
    call->listener->take_output(call->listener->context, reply->text, reply->reasoning);
    return true;
}

static bool take_reply(struct call *call, const struct chat_reply *reply)
{
    struct chat_response *response = call->response;
    if (reply->error)
        return fail(call, NULL, "%s failed: %s", url_of(call),
                    *reply->error ? quote(reply->error, strlen(reply->error)).text
                                  : "it gave no reason");
    if (reply->tokens != UNKNOWN)
        response->tokens = reply->tokens;
    if (*reply->finish_reason) {
        text_copy(response->finish_reason, sizeof response->finish_reason, reply->finish_reason);
        /* The token that ends a response has no text, but is counted. */
        call->last_token_ns = call->read_ns;
    }
    return take_output(call, reply);
}

static bool take_event(struct call *call, const struct buffer *data)
{
    static const char done[] = "[DONE]";
    call->is_stream = true;
    call->is_done = data->size >= strlen(done) && memcmp(data->bytes, done, strlen(done)) == 0;
    if (call->is_done || !data->size)
        return !call->is_done;
    struct chat_reply reply;
    if (!chat_reply_parse(data->bytes, data->size, &reply))
        return fail_as_foreign(call, data);
    bool goes_on = take_reply(call, &reply);
    chat_reply_free(&reply);
    return goes_on;
}

static bool take_stream(void *context, const uint8_t *bytes, size_t size)
{
    struct call *call = context;
    call->read_ns = os_clock_ns();
    if (!call->is_stream && !keep_body(call, bytes, size))
        return false;
    for (struct cursor in = cursor_over(bytes, size); is_accepted(call);) {
        enum sse_step step = sse_reader_next(&call->reader, &in);
        if (step == SSE_NEEDS_MORE)
            break;
        if (step == SSE_TOO_LONG)
            return fail_as_too_long(call);
        if (!take_event(call, &call->reader.data))
            return false;
    }
    return true;
}

/* A server may ignore the wish for a stream. */
static void take_whole_answer(struct call *call)
{
    struct chat_reply reply;
    if (!call->body.size) {
        fail_as_cut_off(call);
    } else if (!chat_reply_parse(call->body.bytes, call->body.size, &reply)) {
        fail_as_foreign(call, &call->body);
    } else {
        call->is_done =
            take_reply(call, &reply) && (reply.has_choice || fail_as_foreign(call, &call->body));
        chat_reply_free(&reply);
    }
}

static void count_tokens(const struct call *call, struct chat_response *response)
{
    response->tokens_estimated = response->tokens == UNKNOWN && call->pieces;
    if (response->tokens_estimated)
        response->tokens = call->pieces;
    int64_t writing_ns = call->last_token_ns - response->first_output_ns;
    response->tokens_per_s = call->pieces > 1 && response->tokens > 1 && writing_ns > 0
                                 ? (double)(response->tokens - 1) * NS_PER_S / (double)writing_ns
                                 : NAN;
}

bool chat_client_respond(const struct chat_client *client, const struct buffer *request,
                         const struct chat_listener *listener, struct chat_response *response,
                         struct chat_failure *failure)
{
    *response = (struct chat_response){.first_output_ns = UNKNOWN, .tokens = UNKNOWN};
    struct call call = {.client = client,
                        .listener = listener,
                        .failure = failure,
                        .fetch = {.route = "/chat/completions",
                                  .body = request->bytes,
                                  .body_size = request->size,
                                  .body_type = "application/json",
                                  .take = take_stream},
                        .timeout_ns = client->timeout_ns,
                        .response = response};
    bool has_ended = perform(&call);
    response->start_ns = call.fetch.start_ns;
    response->end_ns = call.is_done ? call.read_ns : os_clock_ns();
    response->was_accepted = is_accepted(&call);
    if (has_ended && !call.is_stream)
        take_whole_answer(&call);
    else if (has_ended && !call.is_done)
        fail_as_cut_off(&call);
    count_tokens(&call, response);
    buffer_free(&call.body);
    sse_reader_free(&call.reader);
    /* Once the server has said why it finished, only the count of tokens can be missing. */
    return !call.has_failed || (call.lost_touch && *response->finish_reason);
}
