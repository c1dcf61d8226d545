/* Counts each provider's events, whether or not anything interprets them, and the CPU samples. */
#pragma once

#include "formats/etw_event.h"
#include "timeline/recorder.h"

/* The events of providers past this many count in the total alone. */
#define PROVIDER_COUNTS_MAX 4096

struct provider_counts;

/* `file` is the name of the trace that is imported, or NULL for a live session. NULL when out of
 * memory. */
struct provider_counts *provider_counts_create(struct recorder *recorder, const char *file);
void provider_counts_take(struct provider_counts *counts, const struct etw_event *event);
/* Names a provider that its events do not name, such as one that the user asked for. It is then
 * listed even with no events. */
void provider_counts_name(struct provider_counts *counts, const struct guid *provider,
                          const char *name);
/* Sets those two fields of struct trace_definition. */
void provider_counts_describe(struct provider_counts *counts, const char *covers,
                              const char *damage);
/* Records the counts that changed. Call it about once a second, and before the last flush. */
void provider_counts_record(struct provider_counts *counts);
/* Takes NULL too. */
void provider_counts_destroy(struct provider_counts *counts);
