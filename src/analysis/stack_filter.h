/*
 * Which stack samples are wanted.
 *
 * A thread that makes a blocking inference call anywhere in the recording is inside an inference
 * only from the start of such a call of its own up to its end. A recording does not say which pool
 * any other thread is of, so its native samples are inside every inference that its process has in
 * flight. Its Python samples are inside none.
 */
#pragma once

#include "base/common.h"

enum stack_place {
    STACKS_ANYWHERE,
    STACKS_INSIDE,
    STACKS_OUTSIDE,
};

enum stack_languages {
    STACKS_ALL_LANGUAGES,
    STACKS_NATIVE,
    STACKS_PYTHON,
};

struct stack_filter {
    int64_t from_ns, to_ns; /* from the recording's start; a to_ns of 0 is its end */
    /* A session's id or a model's name; or NULL. It takes the samples inside its inferences, or
     * with STACKS_OUTSIDE the rest of its process's. */
    const char *session;
    enum stack_place place;
    enum stack_languages languages;
};
