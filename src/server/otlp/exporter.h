/* Sends the lifetime totals and slow inferences over OTLP/HTTP. Each signal has a thread of its
 * own, which holds no lock during a request: a dead endpoint delays nothing else. */
#pragma once

#include "server/otlp/settings.h"
#include "server/shared_totals.h"

struct otlp_exporter;

/* Reads and checks the settings, and sends nothing yet. With no endpoint it never will. */
struct otlp_exporter *otlp_exporter_create(const struct config *config, otlp_say *say,
                                           struct error *error);
/* Call it before the recording begins. `totals` must outlast the exporter. */
bool otlp_exporter_start(struct otlp_exporter *exporter, struct shared_totals *totals,
                         struct error *error);
/* Sends what is left, for at most half of a request's timeout. Takes NULL. */
void otlp_exporter_destroy(struct otlp_exporter *exporter);
