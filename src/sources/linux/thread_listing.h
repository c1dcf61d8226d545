/* Meets each thread of a running process once, so that a perf event can be put on it. */
#pragma once

#include "base/common.h"

/* Returns 0, or an errno. ESRCH, from a thread that has ended, is no failure. */
typedef int thread_follower(void *context, int32_t pid, int32_t tid);

/* A thread may start another before it is followed, so they are listed until none is new, at most
 * `passes` times. Returns 0, or the errno of the first failure, after which no thread is followed.
 */
int thread_listing_follow(int32_t pid, int passes, thread_follower *follow, void *context);
