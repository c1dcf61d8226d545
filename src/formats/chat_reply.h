/* The JSON that an OpenAI-compatible server answers with. */
#pragma once

#include "base/common.h"

#define CHAT_REPLY_MAX_DEPTH 32

/* An event of a stream, a whole completion, an error, or a list of models. Its text is "" where
 * there is none, and lasts until chat_reply_free(). */
struct chat_reply {
    const char *text, *reasoning, *finish_reason;
    const char *error; /* NULL if it is none */
    bool has_choice;
    int64_t tokens; /* in the whole response; or UNKNOWN */
    bool lists_models;
    size_t model_count;
    struct yajl_val_s *tree;
};

/* False, with nothing to free, unless it is a JSON object within the limit of depth. */
bool chat_reply_parse(const void *bytes, size_t size, struct chat_reply *reply);
/* The id of a listed model. */
const char *chat_reply_model(const struct chat_reply *reply, size_t index);
void chat_reply_free(struct chat_reply *reply);
