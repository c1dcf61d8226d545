/* One response, from the request to its usage. It runs on a thread of its own and queues its
 * events, so that a slow browser changes none of its times. */
#pragma once

#include <stdatomic.h>

#include "server/chat_client.h"
#include "server/chat_order.h"
#include "server/http.h"

#define CHAT_MOST_EXCHANGES 8

/* What all exchanges share. */
struct chat_service {
    struct chat_client client;
    struct feed *feed;
    struct control *control;
    atomic_int exchanges;        /* that are open */
    atomic_int responding;       /* those of them that wait on the chat server */
    atomic_uint responses_begun; /* so far */
};

/* Answers the request with the exchange's events, or with an error. Takes the order's buffer. */
void chat_exchange_serve(struct chat_service *service, struct chat_order *order,
                         struct http_request *request);
