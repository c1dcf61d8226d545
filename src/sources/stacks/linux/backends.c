/* The ways to sample stacks on Linux. */
#include "sources/stacks/backend.h"

const struct stack_backend *const stack_backends_of_this_os[] = {NULL};
