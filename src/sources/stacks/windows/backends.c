/* The ways to sample stacks on Windows. */
#include "sources/stacks/py_spy.h"
#include "sources/stacks/windows/native_backends.h"

const struct stack_backend *const stack_backends_of_this_os[] = {
    &etw_stacks_backend, &snapshots_backend, &py_spy_backend, NULL};
