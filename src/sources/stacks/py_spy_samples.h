/*
 * Makes samples out of py-spy's trace. That says when a thread's stack changed, but not when the
 * thread slept, so each period of CPU time that the thread used becomes one sample of the stack
 * that py-spy had last seen running.
 */
#pragma once

#include "formats/py_spy_trace.h"
#include "timeline/recorder.h"

/* A thread had used one more period of CPU time. */
struct cpu_period {
    int64_t time_ns;
    int32_t tid;
};

struct py_spy_stretch {
    int32_t pid;
    int64_t period_ns;
    int64_t launched_ns, wrote_ns; /* when py-spy started, and when its first byte came */
    ARRAY(struct cpu_period) periods;
};

/* Returns how many threads were left out because py-spy did not know the OS's id for them. */
size_t py_spy_record_samples(struct recorder *recorder, const struct py_spy_trace *trace,
                             struct py_spy_stretch *stretch);
