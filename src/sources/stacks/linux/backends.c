/* The ways to sample stacks on Linux. */
#include "sources/stacks/backend.h"
#include "sources/stacks/linux/perf_stacks.h"
#include "sources/stacks/py_spy.h"

const struct stack_backend *const stack_backends_of_this_os[] = {&perf_stacks_backend,
                                                                 &py_spy_backend, NULL};
