/* The stack samples of a recording that pass a filter. */
#pragma once

#include "analysis/call_tree.h"
#include "analysis/function_table.h"
#include "analysis/range.h"
#include "analysis/stack_filter.h"
#include "analysis/task_names.h"

#define STACK_PROFILE_MAX_SAMPLES (1 << 23)

struct profile_sample {
    int64_t time_ns, weight_ns;
    int32_t pid, tid;
    uint32_t node; /* of the call tree */
    uint8_t family;
};

struct stack_profile {
    struct range range;
    struct function_table table;
    struct call_tree tree;
    struct task_names names;
    int64_t target_pid;
    /* Native before Python, then by process, thread and time. */
    ARRAY(struct profile_sample) samples;
    int64_t recorded; /* how many the recording has, wanted or not */
};

/* The caller frees the profile, also after a failure. */
bool stack_profile_read(struct stack_profile *profile, const char *path,
                        const struct stack_filter *filter, struct losses *losses,
                        struct error *error);
void stack_profile_free(struct stack_profile *profile);

/* True if it has both native and Python samples. */
bool stack_profile_is_mixed(const struct stack_profile *profile);
/* Where the samples of one family and thread end that begin at `first`. */
size_t stack_profile_thread_end(const struct stack_profile *profile, size_t first);
