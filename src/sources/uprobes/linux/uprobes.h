/* Sessions and inferences of a program that is already running, from probes in ONNX Runtime. */
#pragma once

#include "sources/source.h"

extern const struct source uprobes_source;

/* What to do about probes that do not work. For lack of privilege, that is the command that runs
 * this program again as root, to be pasted into a shell. */
void uprobes_fix(bool lacks_privilege, struct error *fix);

/* The waiter's tracer, which it still owns; NULL if it has none. */
struct tracer *waiter_tracer(const struct waiter *waiter);
