#include "server/chat_order.h"

#include <string.h>
#include <yajl/yajl_tree.h>

#include "base/json.h"
#include "base/text.h"

#define MOST_TOKENS 1000000
#define MOST_TEMPERATURE 2

static yajl_val member(yajl_val object, const char *key, yajl_type type)
{
    return yajl_tree_get(object, (const char *[]){key, NULL}, type);
}

/* NULL if it is absent or null. */
static yajl_val optional(yajl_val body, const char *key)
{
    yajl_val value = member(body, key, yajl_t_any);
    return YAJL_IS_NULL(value) ? NULL : value;
}

static bool is_among(const char *word, const char *const *words)
{
    while (*words && strcmp(word, *words) != 0)
        words++;
    return *words != NULL;
}

static bool check_keys(yajl_val body, struct error *error)
{
    static const char *const keys[] = {"model",       "messages", "max_tokens",
                                       "temperature", "usage",    NULL};
    for (size_t i = 0; i < body->u.object.len; i++)
        if (!is_among(body->u.object.keys[i], keys))
            return error_set(error, "there is no field \"%.80s\"", body->u.object.keys[i]);
    return true;
}

static bool copy_model(yajl_val body, struct chat_order *order, struct json *json,
                       struct error *error)
{
    yajl_val model = member(body, "model", yajl_t_string);
    if (!model || !*model->u.string || strlen(model->u.string) >= CHAT_MODEL_BYTES)
        return error_set(error, "\"model\" must be a name of 1 to %d bytes", CHAT_MODEL_BYTES - 1);
    text_copy(order->model, sizeof order->model, model->u.string);
    json_text(json, "model", order->model);
    return true;
}

static bool copy_messages(yajl_val body, struct json *json, struct error *error)
{
    static const char *const roles[] = {"system", "user", "assistant", NULL};
    yajl_val messages = member(body, "messages", yajl_t_array);
    if (!messages || !messages->u.array.len)
        return error_set(error, "\"messages\" must be a list of one message or more");
    json_begin_array(json, "messages");
    for (size_t i = 0; i < messages->u.array.len; i++) {
        yajl_val role = member(messages->u.array.values[i], "role", yajl_t_string);
        yajl_val content = member(messages->u.array.values[i], "content", yajl_t_string);
        if (!role || !is_among(role->u.string, roles))
            return error_set(error, "message %zu needs a \"role\": system, user or assistant",
                             i + 1);
        if (!content)
            return error_set(error, "message %zu needs text as its \"content\"", i + 1);
        json_begin_object(json, NULL);
        json_text(json, "role", role->u.string);
        json_text(json, "content", content->u.string);
        json_end_object(json);
    }
    json_end_array(json);
    return true;
}

static bool copy_settings(yajl_val body, struct json *json, struct error *error)
{
    yajl_val tokens = optional(body, "max_tokens"), heat = optional(body, "temperature");
    if (tokens && (!YAJL_IS_INTEGER(tokens) || YAJL_GET_INTEGER(tokens) < 1 ||
                   YAJL_GET_INTEGER(tokens) > MOST_TOKENS))
        return error_set(error, "\"max_tokens\" must be a whole number from 1 to %d", MOST_TOKENS);
    if (heat && (!YAJL_IS_DOUBLE(heat) || YAJL_GET_DOUBLE(heat) < 0 ||
                 YAJL_GET_DOUBLE(heat) > MOST_TEMPERATURE))
        return error_set(error, "\"temperature\" must be a number from 0 to %d", MOST_TEMPERATURE);
    if (tokens)
        json_integer(json, "max_tokens", YAJL_GET_INTEGER(tokens));
    if (heat)
        json_number(json, "temperature", YAJL_GET_DOUBLE(heat));
    return true;
}

bool chat_order_read(yajl_val body, struct chat_order *order, struct error *error)
{
    yajl_val usage = optional(body, "usage");
    order->wants_usage = YAJL_IS_TRUE(usage);
    if (usage && !order->wants_usage && !YAJL_IS_FALSE(usage))
        return error_set(error, "\"usage\" must be true or false");
    struct json *json = json_create_in(&order->completion_request, false);
    if (!json)
        return error_no_memory(error);
    json_begin_object(json, NULL);
    bool is_sound = check_keys(body, error) && copy_model(body, order, json, error) &&
                    copy_messages(body, json, error) && copy_settings(body, json, error);
    if (is_sound) {
        json_bool(json, "stream", true);
        json_begin_object(json, "stream_options");
        json_bool(json, "include_usage", true);
        json_end_object(json);
        json_end_object(json);
        json_end_line(json);
    }
    json_destroy(json);
    return is_sound && (!order->completion_request.failed || error_no_memory(error));
}
