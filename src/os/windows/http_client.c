/* WinHTTP is used asynchronously, since only then can a wait be given up. */
#include "os/http_client.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "os/clock.h"
#include "os/windows/windows.h"

#include <winhttp.h>

#define READ_BYTES 16384

/* clang-format off */
#define WINHTTP_FUNCTIONS(X)                                                                       \
    X(Open) X(Connect) X(OpenRequest) X(SetOption) X(SetTimeouts) X(SetStatusCallback)             \
    X(AddRequestHeaders) X(SendRequest) X(ReceiveResponse) X(QueryHeaders) X(QueryDataAvailable)   \
    X(ReadData) X(CloseHandle)
/* clang-format on */

/* WinHTTP may use it until it says that the request is closed, which can be after os_fetch() has
 * returned. So it holds a copy of the body, and is freed by whoever lets go last. */
struct transfer {
#define DECLARE(name) __typeof__ (&WinHttp##name)(name);
    WINHTTP_FUNCTIONS(DECLARE)
    struct os_fetch *fetch;
    HINTERNET session, connection, request;
    bool is_stopped;
    DWORD failure;
    /* One step is under way at a time. The callback sets its results, and then an event. */
    HANDLE stepped;
    DWORD step_failure, step_size;
    LONG references;
    uint8_t bytes[READ_BYTES], body[];
};

static void let_go(struct transfer *transfer)
{
    if (InterlockedDecrement(&transfer->references))
        return;
    windows_close(&transfer->stepped);
    free(transfer);
}

static bool load_winhttp(struct transfer *transfer)
{
    bool has_all = true;
#define FIND(name)                                                                                 \
    transfer->name =                                                                               \
        (__typeof__(transfer->name))windows_function(L"winhttp.dll", "WinHttp" #name);             \
    has_all &= transfer->name != NULL;
    WINHTTP_FUNCTIONS(FIND)
    return has_all;
}

static void CALLBACK on_status(HINTERNET handle, DWORD_PTR context, DWORD status, void *details,
                               DWORD size)
{
    (void)handle;
    struct transfer *transfer = (struct transfer *)context;
    switch (status) {
    case WINHTTP_CALLBACK_STATUS_HANDLE_CLOSING:
        let_go(transfer);
        return;
    case WINHTTP_CALLBACK_STATUS_REQUEST_ERROR:
        transfer->step_failure = ((const WINHTTP_ASYNC_RESULT *)details)->dwError;
        break;
    case WINHTTP_CALLBACK_STATUS_DATA_AVAILABLE:
        transfer->step_size = *(const DWORD *)details;
        break;
    case WINHTTP_CALLBACK_STATUS_READ_COMPLETE:
        transfer->step_size = size;
        break;
    case WINHTTP_CALLBACK_STATUS_SENDREQUEST_COMPLETE:
    case WINHTTP_CALLBACK_STATUS_HEADERS_AVAILABLE:
        break;
    default:
        return;
    }
    SetEvent(transfer->stepped);
}

static bool open_request(struct transfer *transfer)
{
    const struct os_fetch *fetch = transfer->fetch;
    const struct endpoint *endpoint = fetch->endpoint;
    char path[2 * ENDPOINT_URL_BYTES];
    snprintf(path, sizeof path, "%s%s", endpoint->url + endpoint->path_at, fetch->route);
    wchar_t *wide_host = windows_wide(endpoint->host), *wide_path = windows_wide(path);
    if (wide_host && wide_path)
        transfer->session =
            transfer->Open(L"inferspy/" INFERSPY_VERSION, WINHTTP_ACCESS_TYPE_NO_PROXY, NULL, NULL,
                           WINHTTP_FLAG_ASYNC);
    if (transfer->session)
        transfer->connection =
            transfer->Connect(transfer->session, wide_host, (INTERNET_PORT)endpoint->port, 0);
    if (transfer->connection)
        transfer->request =
            transfer->OpenRequest(transfer->connection, fetch->body ? L"POST" : L"GET", wide_path,
                                  NULL, NULL, NULL, endpoint->is_secure ? WINHTTP_FLAG_SECURE : 0);
    free(wide_host);
    free(wide_path);
    return transfer->request != NULL;
}

static bool add_header(struct transfer *transfer, const char *start, const char *rest)
{
    size_t capacity = strlen(start) + strlen(rest) + 1;
    char *line = malloc(capacity);
    if (line)
        snprintf(line, capacity, "%s%s", start, rest);
    wchar_t *wide = line ? windows_wide(line) : NULL;
    bool is_added = wide && transfer->AddRequestHeaders(transfer->request, wide, (DWORD)-1,
                                                        WINHTTP_ADDREQ_FLAG_ADD);
    free(wide);
    free(line);
    return is_added;
}

static bool prepare(struct transfer *transfer)
{
    const struct os_fetch *fetch = transfer->fetch;
    if (!(transfer->stepped = CreateEventW(NULL, FALSE, FALSE, NULL)) || !open_request(transfer))
        return false;
    HINTERNET request = transfer->request;
    DWORD_PTR context = (DWORD_PTR)transfer;
    DWORD wanted = WINHTTP_CALLBACK_FLAG_ALL_COMPLETIONS | WINHTTP_CALLBACK_FLAG_HANDLES;
    if (!transfer->SetOption(request, WINHTTP_OPTION_CONTEXT_VALUE, &context, sizeof context) ||
        transfer->SetStatusCallback(request, on_status, wanted, 0) ==
            WINHTTP_INVALID_STATUS_CALLBACK)
        return false;
    InterlockedIncrement(&transfer->references);
    for (size_t i = 0; i < fetch->header_count; i++)
        if (!add_header(transfer, fetch->headers[i], ""))
            return false;
    DWORD off =
        WINHTTP_DISABLE_REDIRECTS | WINHTTP_DISABLE_COOKIES | WINHTTP_DISABLE_AUTHENTICATION;
    /* Once connected, the caller decides how long to wait. */
    DWORD long_ms = INT32_MAX;
    return transfer->SetOption(request, WINHTTP_OPTION_DISABLE_FEATURE, &off, sizeof off) &&
           transfer->SetTimeouts(request, 0, OS_FETCH_CONNECT_S * 1000, 0, 0) &&
           transfer->SetOption(request, WINHTTP_OPTION_RECEIVE_RESPONSE_TIMEOUT, &long_ms,
                               sizeof long_ms) &&
           (!fetch->body || add_header(transfer, "Content-Type: ", fetch->body_type)) &&
           (!*fetch->key || add_header(transfer, "Authorization: Bearer ", fetch->key));
}

/* Waits for the step that a call began. False if either failed, or the caller gave up. */
static bool finish_step(struct transfer *transfer, BOOL has_begun)
{
    const struct os_fetch *fetch = transfer->fetch;
    if (!has_begun) {
        transfer->failure = GetLastError();
        return false;
    }
    do {
        transfer->is_stopped = !fetch->keeps_waiting(fetch->context);
        if (transfer->is_stopped)
            return false;
    } while (WaitForSingleObject(transfer->stepped, OS_FETCH_POLL_MS) != WAIT_OBJECT_0);
    transfer->failure = transfer->step_failure;
    return !transfer->failure;
}

static void read_retry_after(struct transfer *transfer)
{
    char *out = transfer->fetch->retry_after;
    wchar_t value[sizeof transfer->fetch->retry_after];
    DWORD size = sizeof value;
    if (!transfer->QueryHeaders(transfer->request, WINHTTP_QUERY_RETRY_AFTER, NULL, value, &size,
                                NULL))
        return;
    for (size_t i = 0; i < size / sizeof *value; i++)
        *out++ = (char)(value[i] < 0x80 ? value[i] : L'?');
    *out = '\0';
}

static void perform(struct transfer *transfer)
{
    struct os_fetch *fetch = transfer->fetch;
    HINTERNET request = transfer->request;
    DWORD size = (DWORD)fetch->body_size, status = 0, status_size = sizeof status;
    if (!finish_step(transfer, transfer->SendRequest(request, NULL, 0, size ? transfer->body : NULL,
                                                     size, size, (DWORD_PTR)transfer)) ||
        !finish_step(transfer, transfer->ReceiveResponse(request, NULL)))
        return;
    transfer->QueryHeaders(request, WINHTTP_QUERY_STATUS_CODE | WINHTTP_QUERY_FLAG_NUMBER, NULL,
                           &status, &status_size, NULL);
    fetch->status = (int)status;
    read_retry_after(transfer);
    /* A read waits for all that it asks for, so it asks only for what has come. */
    while (!transfer->is_stopped &&
           finish_step(transfer, transfer->QueryDataAvailable(request, NULL)) &&
           transfer->step_size) {
        size = (DWORD)min_i64(transfer->step_size, READ_BYTES);
        if (!finish_step(transfer, transfer->ReadData(request, transfer->bytes, size, NULL)) ||
            !transfer->step_size)
            return;
        transfer->is_stopped = !fetch->take(fetch->context, transfer->bytes, transfer->step_size);
    }
}

static enum os_fetch_outcome explain(const struct transfer *transfer, struct error *error)
{
    if (transfer->is_stopped)
        return FETCH_STOPPED;
    switch (transfer->failure) {
    case 0:
        return FETCH_DONE;
    case ERROR_WINHTTP_CANNOT_CONNECT:
        error_set(error, "nothing takes connections there");
        return FETCH_UNREACHABLE;
    case ERROR_WINHTTP_NAME_NOT_RESOLVED:
        error_set(error, "its name is not known");
        return FETCH_UNREACHABLE;
    case ERROR_WINHTTP_TIMEOUT:
        error_set(error, "no connection was made in %d s", OS_FETCH_CONNECT_S);
        return FETCH_UNREACHABLE;
    case ERROR_WINHTTP_CONNECTION_ERROR:
    case ERROR_WINHTTP_INVALID_SERVER_RESPONSE:
        error_set(error, "the connection was lost");
        return FETCH_CUT_OFF;
    case ERROR_WINHTTP_SECURE_FAILURE:
        error_set(error, "its TLS certificate or protocol was not accepted");
        return FETCH_FAILED;
    default:
        error_set(error, "WinHTTP error %lu", transfer->failure);
        return transfer->fetch->status ? FETCH_CUT_OFF : FETCH_FAILED;
    }
}

static void close_transfer(struct transfer *transfer)
{
    const HINTERNET handles[] = {transfer->request, transfer->connection, transfer->session};
    for (size_t i = 0; i < COUNT_OF(handles); i++)
        if (handles[i])
            transfer->CloseHandle(handles[i]);
    let_go(transfer);
}

enum os_fetch_outcome os_fetch(struct os_fetch *fetch, struct error *error)
{
    struct transfer *transfer = calloc(1, sizeof *transfer + fetch->body_size);
    bool is_loaded = transfer && load_winhttp(transfer);
    fetch->start_ns = os_clock_ns();
    fetch->status = 0;
    fetch->retry_after[0] = '\0';
    if (!is_loaded) {
        error_set(error, "%s", transfer ? "winhttp.dll could not be loaded" : "out of memory");
        free(transfer);
        return FETCH_FAILED;
    }
    transfer->fetch = fetch;
    transfer->references = 1;
    if (fetch->body)
        memcpy(transfer->body, fetch->body, fetch->body_size);
    if (prepare(transfer))
        perform(transfer);
    else if (!(transfer->failure = GetLastError()))
        transfer->failure = ERROR_NOT_ENOUGH_MEMORY;
    enum os_fetch_outcome outcome = explain(transfer, error);
    close_transfer(transfer);
    return outcome;
}
