/* Looks for ONNX Runtime in the watched processes, to tell a program that has none from one whose
 * hook is silent. Any thread may call these. */
#pragma once

#include "base/common.h"

struct runtime_search;

/* NULL when out of memory. */
struct runtime_search *runtime_search_create(void);
void runtime_search_destroy(struct runtime_search *search);

void runtime_search_add(struct runtime_search *search, int32_t pid);
void runtime_search_remove(struct runtime_search *search, int32_t pid);
/* The answer is no longer needed. */
void runtime_search_stop(struct runtime_search *search);

/* Looks at the processes that are due, ever more rarely. It can block. Returns when to call again.
 */
int64_t runtime_search_step(struct runtime_search *search, int64_t now_ns);
/* A process in which the runtime was found, or 0. */
int32_t runtime_search_result(struct runtime_search *search);
