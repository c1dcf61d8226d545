#include "os/http_client.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include <curl/curl.h>

#include "base/text.h"
#include "os/clock.h"
#include "os/library.h"

/* clang-format off */
#define CURL_FUNCTIONS(X)                                                                          \
    X(global_init) X(easy_init) X(easy_setopt) X(easy_getinfo) X(easy_strerror) X(easy_cleanup)    \
    X(multi_init) X(multi_add_handle) X(multi_perform) X(multi_poll) X(multi_info_read)            \
    X(multi_remove_handle) X(multi_cleanup) X(slist_append) X(slist_free_all)
/* clang-format on */

static struct {
#define DECLARE(name) __typeof__ (&curl_##name)(name);
    CURL_FUNCTIONS(DECLARE)
    bool is_loaded;
    struct error failure;
} curl;

static void load_curl(void)
{
    struct error cause;
    struct os_library *library = os_library_load("libcurl.so.4", &cause);
    if (!library && !(library = os_library_load("libcurl-gnutls.so.4", NULL))) {
        error_set(&curl.failure, "libcurl is needed, so install libcurl4 (%s)", cause.text);
        return;
    }
    bool has_all = true;
#define FIND(name)                                                                                 \
    curl.name = (__typeof__(curl.name))os_library_function(library, "curl_" #name);                \
    has_all &= curl.name != NULL;
    CURL_FUNCTIONS(FIND)
    if (!has_all)
        error_set(&curl.failure, "libcurl 7.66 or later is needed");
    else if (curl.global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK)
        error_set(&curl.failure, "libcurl could not be set up");
    else
        curl.is_loaded = true;
}

struct transfer {
    struct os_fetch *fetch;
    CURL *easy;
    CURLM *multi;
    struct curl_slist *headers;
    bool is_stopped;
    char cause[CURL_ERROR_SIZE];
};

static void read_status(struct transfer *transfer)
{
    long status = 0;
    curl.easy_getinfo(transfer->easy, CURLINFO_RESPONSE_CODE, &status);
    transfer->fetch->status = (int)status;
}

/* NOLINTNEXTLINE(readability-non-const-parameter): libcurl gives the signature. */
static size_t on_body(char *bytes, size_t one, size_t size, void *context)
{
    (void)one;
    struct transfer *transfer = context;
    struct os_fetch *fetch = transfer->fetch;
    read_status(transfer);
    transfer->is_stopped = !fetch->take(fetch->context, (const uint8_t *)bytes, size);
    return transfer->is_stopped ? 0 : size;
}

/* NOLINTNEXTLINE(readability-non-const-parameter): libcurl gives the signature. */
static size_t on_header(char *line, size_t one, size_t size, void *context)
{
    (void)one;
    static const char name[] = "Retry-After:";
    struct os_fetch *fetch = context;
    size_t length = strlen(name);
    if (size > length && strncasecmp(line, name, length) == 0)
        text_copy_bytes(fetch->retry_after, sizeof fetch->retry_after, line + length,
                        size - length);
    return size;
}

static bool add_header(struct transfer *transfer, const char *start, const char *rest)
{
    char *line;
    if (asprintf(&line, "%s%s", start, rest) < 0)
        return false;
    struct curl_slist *longer = curl.slist_append(transfer->headers, line);
    free(line);
    if (longer)
        transfer->headers = longer;
    return longer != NULL;
}

#define SET(option, value) (curl.easy_setopt(transfer->easy, CURLOPT_##option, value) == CURLE_OK)

static bool prepare(struct transfer *transfer)
{
    const struct os_fetch *fetch = transfer->fetch;
    char url[2 * ENDPOINT_URL_BYTES];
    snprintf(url, sizeof url, "%s%s", fetch->endpoint->url, fetch->route);
    if (!(transfer->easy = curl.easy_init()) || !(transfer->multi = curl.multi_init()))
        return false;
    /* With "Expect", a long prompt would wait a second for a server that ignores it. */
    if (fetch->body &&
        !(add_header(transfer, "Content-Type: ", fetch->body_type) &&
          add_header(transfer, "Expect:", "") && SET(POSTFIELDSIZE, (long)fetch->body_size) &&
          SET(POSTFIELDS, fetch->body)))
        return false;
    if (*fetch->key && !add_header(transfer, "Authorization: Bearer ", fetch->key))
        return false;
    for (size_t i = 0; i < fetch->header_count; i++)
        if (!add_header(transfer, fetch->headers[i], ""))
            return false;
    const struct os_tls_files *tls = &fetch->tls;
    if ((tls->authority && !SET(CAINFO, tls->authority)) ||
        (tls->certificate && !SET(SSLCERT, tls->certificate)) ||
        (tls->key && !SET(SSLKEY, tls->key)))
        return false;
    return SET(URL, url) && SET(PROXY, "") && SET(FOLLOWLOCATION, 0L) && SET(NOSIGNAL, 1L) &&
           SET(CONNECTTIMEOUT, (long)OS_FETCH_CONNECT_S) && SET(HTTPHEADER, transfer->headers) &&
           SET(USERAGENT, "inferspy/" INFERSPY_VERSION) && SET(ERRORBUFFER, transfer->cause) &&
           SET(WRITEFUNCTION, on_body) && SET(WRITEDATA, transfer) &&
           SET(HEADERFUNCTION, on_header) && SET(HEADERDATA, transfer->fetch) &&
           curl.multi_add_handle(transfer->multi, transfer->easy) == CURLM_OK;
}

static CURLcode perform(struct transfer *transfer)
{
    const struct os_fetch *fetch = transfer->fetch;
    for (;;) {
        int count;
        if (curl.multi_perform(transfer->multi, &count) != CURLM_OK)
            return CURLE_OUT_OF_MEMORY;
        read_status(transfer);
        const CURLMsg *message = curl.multi_info_read(transfer->multi, &count);
        if (message)
            return message->data.result;
        if (!fetch->keeps_waiting(fetch->context)) {
            transfer->is_stopped = true;
            return CURLE_ABORTED_BY_CALLBACK;
        }
        if (curl.multi_poll(transfer->multi, NULL, 0, OS_FETCH_POLL_MS, NULL) != CURLM_OK)
            return CURLE_OUT_OF_MEMORY;
    }
}

static enum os_fetch_outcome explain(const struct transfer *transfer, CURLcode code,
                                     struct error *error)
{
    if (transfer->is_stopped)
        return FETCH_STOPPED;
    error_set(error, "%s", *transfer->cause ? transfer->cause : curl.easy_strerror(code));
    switch (code) {
    case CURLE_OK:
        return FETCH_DONE;
    case CURLE_COULDNT_CONNECT:
        error_set(error, "nothing takes connections there");
        return FETCH_UNREACHABLE;
    case CURLE_COULDNT_RESOLVE_HOST:
    case CURLE_OPERATION_TIMEDOUT:
        return FETCH_UNREACHABLE;
    case CURLE_PARTIAL_FILE:
    case CURLE_GOT_NOTHING:
    case CURLE_SEND_ERROR:
    case CURLE_RECV_ERROR:
    case CURLE_HTTP2_STREAM:
        return FETCH_CUT_OFF;
    default:
        return FETCH_FAILED;
    }
}

enum os_fetch_outcome os_fetch(struct os_fetch *fetch, struct error *error)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_curl);
    fetch->start_ns = os_clock_ns();
    fetch->status = 0;
    fetch->retry_after[0] = '\0';
    if (!curl.is_loaded) {
        *error = curl.failure;
        return FETCH_FAILED;
    }
    struct transfer transfer = {.fetch = fetch};
    CURLcode code = prepare(&transfer) ? perform(&transfer) : CURLE_FAILED_INIT;
    enum os_fetch_outcome outcome = explain(&transfer, code, error);
    if (transfer.multi) {
        curl.multi_remove_handle(transfer.multi, transfer.easy);
        curl.multi_cleanup(transfer.multi);
    }
    curl.easy_cleanup(transfer.easy);
    curl.slist_free_all(transfer.headers);
    return outcome;
}
