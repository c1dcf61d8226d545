/* The ways to sample stacks on Linux. */
#include "sources/stacks/backend.h"
#include "sources/stacks/linux/perf_stacks.h"

const struct stack_backend *const stack_backends_of_this_os[] = {&perf_stacks_backend, NULL};
