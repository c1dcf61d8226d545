/* Finds the process behind the chat server's port. */
#pragma once

#include "server/chat_client.h"

struct chat_process {
    int32_t pid;
    char name[256];
};

/* Where several share the port, it is the ancestor of the others. False, with why and any fix. */
bool chat_process_find(const struct endpoint *endpoint, struct chat_process *process,
                       struct chat_failure *failure);
