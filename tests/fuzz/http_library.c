#include "http_library.h"

#include <microhttpd.h>
#include <stdarg.h>
#include <string.h>
#include <strings.h>

#include "fuzz.h"
#include "os/listener.h"
#include "server/http.h"

#define MAX_VALUES 32
#define MAX_READS 8

struct MHD_Daemon {
    MHD_AccessHandlerCallback on_request;
    MHD_RequestCompletedCallback on_end;
    void *context;
    struct os_listener listener;
};

struct MHD_Response {
    const void *bytes;
    size_t size;
    MHD_ContentReaderCallback read;
    void *context;
    bool is_json;
};

struct MHD_Connection {
    struct {
        enum MHD_ValueKind kind;
        const char *name, *value;
    } values[MAX_VALUES];
    size_t count;
    int status;
};

static struct MHD_Daemon server;
static struct MHD_Response answer;

/* The options are those of server/http.c, in its order. */
struct MHD_Daemon *MHD_start_daemon(unsigned flags, uint16_t port, MHD_AcceptPolicyCallback apc,
                                    void *apc_cls, MHD_AccessHandlerCallback dh, void *dh_cls, ...)
{
    (void)flags, (void)port, (void)apc, (void)apc_cls;
    va_list options;
    va_start(options, dh_cls);
    REQUIRE(va_arg(options, int) == MHD_OPTION_ARRAY);
    const struct MHD_OptionItem *first = va_arg(options, struct MHD_OptionItem *);
    REQUIRE(first->option == MHD_OPTION_LISTEN_SOCKET);
    REQUIRE(va_arg(options, int) == MHD_OPTION_NOTIFY_COMPLETED);
    server = (struct MHD_Daemon){
        dh, va_arg(options, MHD_RequestCompletedCallback), dh_cls, {.socket = first->value}};
    va_end(options);
    return &server;
}

void MHD_stop_daemon(struct MHD_Daemon *daemon)
{
    os_listener_close(&daemon->listener);
}

enum MHD_Result MHD_lookup_connection_value_n(struct MHD_Connection *connection,
                                              enum MHD_ValueKind kind, const char *key,
                                              size_t key_size, const char **value_ptr,
                                              size_t *value_size_ptr)
{
    (void)key_size, (void)value_size_ptr;
    for (size_t i = 0; i < connection->count; i++) {
        if (connection->values[i].kind == kind && !strcasecmp(connection->values[i].name, key)) {
            *value_ptr = connection->values[i].value;
            return MHD_YES;
        }
    }
    return MHD_NO;
}

const char *MHD_lookup_connection_value(struct MHD_Connection *connection, enum MHD_ValueKind kind,
                                        const char *key)
{
    const char *value = NULL;
    MHD_lookup_connection_value_n(connection, kind, key, strlen(key), &value, NULL);
    return value;
}

const union MHD_ConnectionInfo *MHD_get_connection_info(struct MHD_Connection *connection,
                                                        enum MHD_ConnectionInfoType info_type, ...)
{
    (void)connection, (void)info_type;
    static const union MHD_ConnectionInfo info = {.connect_fd = -1};
    return &info;
}

enum MHD_Result MHD_set_connection_option(struct MHD_Connection *connection,
                                          enum MHD_CONNECTION_OPTION option, ...)
{
    (void)connection, (void)option;
    return MHD_YES;
}

struct MHD_Response *MHD_create_response_from_buffer(size_t size, void *buffer,
                                                     enum MHD_ResponseMemoryMode mode)
{
    (void)mode;
    answer = (struct MHD_Response){.bytes = buffer, .size = size};
    return &answer;
}

struct MHD_Response *MHD_create_response_from_callback(uint64_t size, size_t block_size,
                                                       MHD_ContentReaderCallback crc, void *crc_cls,
                                                       MHD_ContentReaderFreeCallback crfc)
{
    (void)size, (void)block_size, (void)crfc;
    answer = (struct MHD_Response){.read = crc, .context = crc_cls};
    return &answer;
}

enum MHD_Result MHD_add_response_header(struct MHD_Response *response, const char *header,
                                        const char *content)
{
    REQUIRE(!strpbrk(content, "\r\n"));
    if (strcmp(header, "Content-Type") == 0)
        response->is_json = strcmp(content, HTTP_JSON) == 0;
    return MHD_YES;
}

const char *MHD_get_response_header(struct MHD_Response *response, const char *key)
{
    (void)response, (void)key;
    return NULL;
}

enum MHD_Result MHD_queue_response(struct MHD_Connection *connection, unsigned status_code,
                                   struct MHD_Response *response)
{
    if (response->is_json && !response->read)
        fuzz_require_json(response->bytes, response->size);
    connection->status = (int)status_code;
    return MHD_YES;
}

void MHD_destroy_response(struct MHD_Response *response)
{
    (void)response;
}

/* Ends `text` at the first `mark`, and gives what follows; or "". */
static char *cut(char *text, const char *mark)
{
    char *found = strstr(text, mark);
    if (!found)
        return text + strlen(text);
    *found = '\0';
    return found + strlen(mark);
}

static void add_values(struct MHD_Connection *connection, enum MHD_ValueKind kind, char *text,
                       const char *between, const char *within)
{
    for (; *text && connection->count < MAX_VALUES; connection->count++) {
        char *rest = cut(text, between);
        connection->values[connection->count].kind = kind;
        connection->values[connection->count].name = text;
        connection->values[connection->count].value = cut(text, within);
        text = rest;
    }
}

int http_library_ask(char *text)
{
    struct MHD_Connection connection = {0};
    char *body = cut(text, "\n\n"), *headers = cut(text, "\n"), *path = cut(text, " ");
    add_values(&connection, MHD_HEADER_KIND, headers, "\n", ": ");
    add_values(&connection, MHD_GET_ARGUMENT_KIND, cut(path, "?"), "&", "=");

    void *state = NULL;
    size_t sizes[] = {0, strlen(body), 0};
    for (size_t i = 0; i < COUNT_OF(sizes) && !connection.status; i++)
        if (!server.on_request(server.context, &connection, path, text, "HTTP/1.1", body, &sizes[i],
                               &state))
            break;
    char block[4096];
    for (int i = 0; connection.status && answer.read && i < MAX_READS; i++)
        if (answer.read(answer.context, 0, block, sizeof block) < 0)
            break;
    server.on_end(server.context, &connection, &state, MHD_REQUEST_TERMINATED_COMPLETED_OK);
    return connection.status;
}
