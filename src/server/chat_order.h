/* What POST /api/v1/chat asks for. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

#define CHAT_MODEL_BYTES 1024

struct yajl_val_s;

struct chat_order {
    char model[CHAT_MODEL_BYTES];
    bool wants_usage;
    /* For the chat server. It is written afresh, so nothing unchecked is passed on. */
    struct buffer completion_request;
};

/* The caller frees the buffer, also after a failure. */
bool chat_order_read(struct yajl_val_s *body, struct chat_order *order, struct error *error);
