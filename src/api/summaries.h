/* Statistics and reports, of a monitor's buffer and of a file alike. */
#pragma once

#include "analysis/summary.h"
#include "api/calls.h"

/* Gives all of a recording to `consumer`. */
typedef inferspy_result api_replay(void *subject, const struct consumer *consumer,
                                   struct losses *losses);

inferspy_result api_statistics(api_replay *replay, void *subject, inferspy_statistics *statistics);
inferspy_result api_report(api_replay *replay, void *subject, char **json);

/* False where a count of inferences would be a guess: none was seen, and none could have been. */
bool api_knows_inferences(const struct summary *summary);
