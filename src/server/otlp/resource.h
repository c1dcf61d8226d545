/* Who is sending: this agent and its machine. */
#pragma once

#include "base/buffer.h"
#include "server/otlp/settings.h"

/* Adds the fields of a Resource. An attribute in `given` replaces ours of the same name. */
bool otlp_resource_describe(struct buffer *out, const struct otlp_pairs *given,
                            struct error *error);
