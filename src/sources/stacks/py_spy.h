/* Python stacks, from py-spy where it is installed. */
#pragma once

#include "sources/stacks/backend.h"

extern const struct stack_backend py_spy_backend;
