/* What `py-spy record --format chrometrace` writes: each change of each thread's Python stack. */
#pragma once

#include "base/array.h"
#include "base/buffer.h"
#include "base/error.h"

/* A frame that was pushed, or the innermost one popped. */
struct py_spy_change {
    int64_t time_ns; /* since py-spy began */
    uint64_t thread; /* Python's own id, which is not the OS's */
    bool is_push;
    uint32_t line;
    size_t function, file; /* offsets in the trace's text */
};

/* One that is all zeros is empty. */
struct py_spy_trace {
    ARRAY(struct py_spy_change) changes; /* the last ones pop what was left when py-spy ended */
    struct buffer text;
};

/* Free the trace after a failure too. */
bool py_spy_trace_parse(struct py_spy_trace *trace, const uint8_t *bytes, size_t size,
                        struct error *error);
void py_spy_trace_free(struct py_spy_trace *trace);

/* With --threads, the outermost frame is "thread (ID): NAME". Gives the OS's id from that, or
 * `main_tid` for the main thread where py-spy could not tell, and otherwise 0. */
int32_t py_spy_thread_id(const char *outermost, int32_t main_tid);
