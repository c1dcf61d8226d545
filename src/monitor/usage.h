/* Samples the meters of threads, processes and the whole target into tracks. */
#pragma once

#include "monitor/state.h"

/* Call after changing a meter. */
void usage_touch(struct join *join, struct usage *usage);
/* It was running before the recording, so it counts from the first reading of each counter. */
void usage_count_from_first_reading(struct usage *usage);
/* How far a reading of the OS's counter, which may be UNKNOWN, is ahead of the meter's. */
int64_t usage_lead(int64_t reading, int64_t metered, int64_t *base);
/* Raises its CPU time to the OS's own figure, which also has what context switches miss. */
void usage_raise_cpu(struct join *join, struct usage *usage, int64_t cpu_ns);
void usage_sample_all(struct join *join);
/* Writes the last samples, and ends the tracks. */
void usage_retire(struct join *join, struct usage *usage);

/* Writes a counter that follows from the threads' times, if it has changed. `track` need not have
 * its resolution, step or source set. */
void usage_write_series(struct join *join, struct series *series, struct track_definition track,
                        int64_t born_ns, int64_t value);
