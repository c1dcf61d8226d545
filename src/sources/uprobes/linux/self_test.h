/* Probes a function of this very program, to see that probes work here. */
#pragma once

#include "base/error.h"

/* `detail` says how they work, or why they do not; errno is then set. */
bool self_test(struct error *detail);
