#include "server/otlp/sender.h"

#include <inttypes.h>

#include "formats/otlp_reply.h"
#include "os/clock.h"
#include "server/otlp/chance.h"

#define FIRST_BACKOFF_NS NS_PER_S
#define LONGEST_BACKOFF_NS (30 * NS_PER_S)
#define MAX_REPLY_BYTES 65536
#define COMPLAINT_GAP_NS (10 * (60 * NS_PER_S))

struct attempt {
    struct otlp_sender *sender;
    struct os_fetch fetch;
    struct buffer reply;
};

int64_t otlp_backoff_ns(int failures, double jitter)
{
    int64_t full_ns = min_i64(FIRST_BACKOFF_NS << min_i64(failures - 1, 10), LONGEST_BACKOFF_NS);
    return (int64_t)((double)full_ns * (1 + jitter) / 2);
}

static bool take_reply(void *context, const uint8_t *bytes, size_t size)
{
    struct attempt *attempt = context;
    if (attempt->reply.size + size > MAX_REPLY_BYTES)
        return false;
    buffer_add(&attempt->reply, bytes, size);
    return true;
}

static bool is_in_time(void *context)
{
    const struct attempt *attempt = context;
    int64_t now_ns = os_clock_ns(), closing_ns = attempt->sender->closing_ns;
    return now_ns - attempt->fetch.start_ns < attempt->sender->to->timeout_ns &&
           (!closing_ns || now_ns < closing_ns);
}

/* An endpoint that is down for a month must not fill the log. */
static void complain(struct otlp_sender *sender, const char *trouble)
{
    int64_t now_ns = os_clock_ns();
    if (now_ns < sender->quiet_until_ns)
        return;
    sender->quiet_until_ns = now_ns + COMPLAINT_GAP_NS;
    sender->has_complained = true;
    sender->say("OTLP %s to %s: %s", sender->what, sender->to->endpoint.url, trouble);
}

static void put_off(struct otlp_sender *sender, const char *retry_after)
{
    int64_t now_ns = os_clock_ns();
    int64_t asked_ns = otlp_retry_after_ns(retry_after, os_wall_clock_ns());
    if (asked_ns != UNKNOWN)
        sender->throttled_ns = now_ns + asked_ns;
    sender->failures += sender->failures < INT16_MAX;
    /* The backoff still holds, so that "Retry-After: 0" causes no flood. */
    int64_t backoff_ns = otlp_backoff_ns(sender->failures, chance_share(&sender->chance));
    sender->retry_ns = now_ns + max_i64(asked_ns, backoff_ns);
}

static void note_acceptance(struct otlp_sender *sender, const struct otlp_reply *reply)
{
    if (reply->rejected || *reply->message) {
        struct error trouble;
        error_set(&trouble, "accepted, with %" PRId64 " rejected%s%s", reply->rejected,
                  *reply->message ? ": " : "", reply->message);
        complain(sender, trouble.text);
    } else if (sender->has_complained) {
        sender->has_complained = false;
        sender->say("OTLP %s to %s: accepted again", sender->what, sender->to->endpoint.url);
    }
}

static const char *likely_fix(int status)
{
    if (status == 401 || status == 403)
        return "; check the headers that carry its key";
    if (status == 404 || status == 405)
        return "; check the endpoint's path, and that the receiver takes this signal";
    return status / 100 == 3 ? "; redirects are not followed, so name the final address" : "";
}

enum otlp_outcome otlp_sender_post(struct otlp_sender *sender, const struct buffer *request,
                                   int64_t *rejected)
{
    const struct otlp_destination *to = sender->to;
    struct attempt attempt = {.sender = sender,
                              .fetch = {.endpoint = &to->endpoint,
                                        .route = "",
                                        .body = request->bytes,
                                        .body_size = request->size,
                                        .body_type = "application/x-protobuf",
                                        .key = "",
                                        .headers = to->headers,
                                        .header_count = to->header_count,
                                        .tls = to->tls,
                                        .take = take_reply,
                                        .keeps_waiting = is_in_time,
                                        .context = &attempt}};
    struct error trouble;
    if (os_fetch(&attempt.fetch, &trouble) == FETCH_STOPPED)
        error_set(&trouble, "no answer came in time");
    /* The status decides, whatever became of the body after it. */
    int status = attempt.fetch.status < 200 ? 0 : attempt.fetch.status;
    struct otlp_reply reply;
    otlp_reply_parse(status, attempt.reply.bytes, attempt.reply.size, &reply);
    buffer_free(&attempt.reply);
    *rejected = reply.rejected;
    bool is_retryable = !status || otlp_status_is_retryable(status);
    if (is_retryable)
        put_off(sender, attempt.fetch.retry_after);
    else
        sender->failures = 0;
    if (status / 100 == 2) {
        note_acceptance(sender, &reply);
        return OTLP_ACCEPTED;
    }
    if (status)
        error_set(&trouble, "HTTP status %d%s%s%s", status, *reply.message ? ": " : "",
                  reply.message, likely_fix(status));
    complain(sender, trouble.text);
    return is_retryable ? OTLP_TRY_AGAIN : OTLP_REFUSED;
}
