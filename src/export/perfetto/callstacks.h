/* Stack samples as Perfetto's perf samples, from which it draws flame graphs. */
#pragma once

#include "analysis/stack_profile.h"
#include "export/perfetto/packets.h"

/* Starts a sequence for each language, so that Perfetto keeps them apart. */
void callstacks_write(struct packets *packets, const struct stack_profile *profile);
