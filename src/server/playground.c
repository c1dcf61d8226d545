#include "server/playground.h"

#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "server/chat_exchange.h"
#include "server/chat_process.h"

#define CHAT_FORM "send {\"model\": NAME, \"messages\": [{\"role\": \"user\", \"content\": TEXT}]}"

struct playground {
    struct chat_service service;
};

/* It goes into a header. */
static bool read_key(char key[CHAT_KEY_BYTES], struct error *error)
{
    const char *text = getenv(PLAYGROUND_KEY_VARIABLE);
    for (size_t i = 0; text && text[i]; i++) {
        if (i == CHAT_KEY_BYTES - 1 || text[i] <= ' ' || text[i] > '~')
            return error_set(error, "%s must be at most %d visible ASCII characters",
                             PLAYGROUND_KEY_VARIABLE, CHAT_KEY_BYTES - 1);
        key[i] = text[i];
    }
    return true;
}

struct playground *playground_create(const char *url, int64_t timeout_ns, struct error *error)
{
    struct playground *playground = calloc(1, sizeof *playground);
    if (!playground) {
        error_no_memory(error);
        return NULL;
    }
    struct chat_client *client = &playground->service.client;
    client->timeout_ns = timeout_ns;
    struct error cause;
    if (!endpoint_parse(url, &client->endpoint, &cause))
        error_set(error, "--chat needs a URL such as http://127.0.0.1:8080/v1: %s", cause.text);
    else if (read_key(client->key, error))
        return playground;
    free(playground);
    return NULL;
}

void playground_destroy(struct playground *playground)
{
    free(playground);
}

const char *playground_endpoint(const struct playground *playground)
{
    return playground->service.client.endpoint.url;
}

static bool has_left(void *request)
{
    return http_is_abandoned(request);
}

static void put_process(struct json *json, const struct endpoint *endpoint)
{
    struct chat_process process;
    struct chat_failure failure;
    bool is_found = chat_process_find(endpoint, &process, &failure);
    json_known(json, "pid", is_found ? process.pid : UNKNOWN);
    json_text(json, "process", is_found ? process.name : NULL);
    json_text(json, "why", is_found ? NULL : failure.error.text);
    json_text(json, "fix", is_found ? NULL : failure.fix);
}

static void serve_models(struct http_request *request, void *context)
{
    const struct chat_client *client = &((struct chat_service *)context)->client;
    const struct chat_listener listener = {.has_left = has_left, .context = request};
    struct chat_reply models;
    struct chat_failure failure;
    if (!chat_client_list_models(client, &listener, &models, &failure)) {
        http_reply_error(request, 502, failure.fix, "%s", failure.error.text);
        return;
    }
    struct json *json = http_reply_json(request, 200);
    if (json) {
        json_begin_object(json, NULL);
        json_text(json, "endpoint", client->endpoint.url);
        put_process(json, &client->endpoint);
        json_begin_array(json, "models");
        for (size_t i = 0; i < models.model_count; i++)
            if (*chat_reply_model(&models, i))
                json_text(json, NULL, chat_reply_model(&models, i));
        json_end_array(json);
        json_end_object(json);
    }
    chat_reply_free(&models);
}

static void serve_chat(struct http_request *request, void *context)
{
    struct yajl_val_s *body = http_json_body(request);
    if (!body)
        return;
    struct chat_order order = {0};
    struct error error;
    if (chat_order_read(body, &order, &error))
        chat_exchange_serve(context, &order, request);
    else
        http_reply_error(request, 400, CHAT_FORM, "%s", error.text);
    buffer_free(&order.completion_request);
}

bool playground_add_routes(struct playground *playground, struct http_server *server,
                           struct feed *feed, struct control *control)
{
    struct chat_service *service = &playground->service;
    service->feed = feed;
    service->control = control;
    const struct http_route table[] = {
        {.method = "GET",
         .path = "/api/v1/chat/models",
         .handler = serve_models,
         .context = service},
        {.method = "POST", .path = "/api/v1/chat", .handler = serve_chat, .context = service},
    };
    return http_add_routes(server, table, COUNT_OF(table));
}
