#include "formats/chat_reply.h"

#include <stdlib.h>

#include "base/text.h"
#include "formats/json_reader.h"

/* A token can end inside a character, and some servers pass that on. */
static yajl_val parse_repaired(const void *bytes, size_t size)
{
    size_t capacity = 3 * size + 1;
    char *text = size ? malloc(capacity) : NULL;
    if (!text)
        return NULL;
    size = text_copy_bytes(text, capacity, bytes, size);
    yajl_val tree;
    json_read_tree(text, size, CHAT_REPLY_MAX_DEPTH, &tree, NULL);
    free(text);
    return tree;
}

static yajl_val member(yajl_val object, const char *key, yajl_type type)
{
    return object ? yajl_tree_get(object, (const char *[]){key, NULL}, type) : NULL;
}

static const char *text_of(yajl_val object, const char *key)
{
    yajl_val value = member(object, key, yajl_t_string);
    return value ? value->u.string : "";
}

static int64_t count_of(yajl_val object, const char *key)
{
    yajl_val value = member(object, key, yajl_t_number);
    return YAJL_IS_INTEGER(value) && value->u.number.i >= 0 ? value->u.number.i : UNKNOWN;
}

static void read_choice(yajl_val choice, struct chat_reply *reply)
{
    yajl_val message = member(choice, "delta", yajl_t_object);
    if (!message)
        message = member(choice, "message", yajl_t_object);
    reply->has_choice = choice != NULL;
    reply->finish_reason = text_of(choice, "finish_reason");
    reply->text = text_of(message, "content");
    reply->reasoning = text_of(message, "reasoning_content");
    if (!*reply->reasoning)
        reply->reasoning = text_of(message, "reasoning");
}

static const char *error_of(yajl_val tree)
{
    yajl_val error = member(tree, "error", yajl_t_any);
    if (YAJL_IS_STRING(error))
        return error->u.string;
    return YAJL_IS_OBJECT(error) ? text_of(error, "message") : NULL;
}

bool chat_reply_parse(const void *bytes, size_t size, struct chat_reply *reply)
{
    yajl_val tree = parse_repaired(bytes, size);
    if (!YAJL_IS_OBJECT(tree)) {
        yajl_tree_free(tree);
        return false;
    }
    yajl_val choices = member(tree, "choices", yajl_t_array);
    yajl_val models = member(tree, "data", yajl_t_array);
    *reply = (struct chat_reply){
        .error = error_of(tree),
        .tokens = count_of(member(tree, "usage", yajl_t_object), "completion_tokens"),
        /* A server written in Go may give null for an empty list. */
        .lists_models = models || member(tree, "data", yajl_t_null),
        .model_count = models ? models->u.array.len : 0,
        .tree = tree,
    };
    if (reply->tokens == UNKNOWN)
        reply->tokens = count_of(member(tree, "timings", yajl_t_object), "predicted_n");
    read_choice(choices && choices->u.array.len ? choices->u.array.values[0] : NULL, reply);
    return true;
}

const char *chat_reply_model(const struct chat_reply *reply, size_t index)
{
    return text_of(member(reply->tree, "data", yajl_t_array)->u.array.values[index], "id");
}

void chat_reply_free(struct chat_reply *reply)
{
    yajl_tree_free(reply->tree);
}
