/* Hears at once of every task's start and end, every exec and every mapping of ONNX Runtime, from
 * perf. No program is held up for it. Ids are those of our PID namespace; others are left out. */
#pragma once

#include "base/array.h"
#include "base/error.h"

enum notice_kind {
    NOTICE_START, /* of a thread, or of a process if pid is not parent_pid */
    NOTICE_END,
    NOTICE_EXEC,
    NOTICE_RUNTIME,
    NOTICE_LOST,
};

struct notice {
    enum notice_kind kind;
    int32_t pid, tid, parent_pid, parent_tid;
    int64_t time_ns;
};

struct notice_ring {
    int descriptor;
    void *mapping;
};

struct notices {
    ARRAY(struct notice_ring) rings;
    ARRAY(struct notice) pending; /* in time order */
};

/* Adds its descriptors to `epoll`. False with errno set. Close it after a failure too. */
bool notices_open(struct notices *notices, int epoll, struct error *error);
void notices_close(struct notices *notices);

/* Adds what is new to `pending`. */
void notices_read(struct notices *notices);
/* Removes the first `count` of them. */
void notices_forget(struct notices *notices, size_t count);
