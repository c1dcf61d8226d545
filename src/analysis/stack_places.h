/* Tells which stack samples lie inside inferences, by the rule of stack_filter.h. */
#pragma once

#include "analysis/stack_profile.h"

/* Reads the recording's spans, and drops the samples that the filter's session and place leave
 * out. It is an error if the recording has no such session. */
bool stack_places_filter(struct stack_profile *profile, const char *path,
                         const struct stack_filter *filter, struct error *error);
