/* OTLP for the commands that make one recording. */
#pragma once

#include "monitor/monitor.h"
#include "server/otlp/exporter.h"

/* Start with all zeros. It must not move once it is open. */
struct otlp_tap {
    struct otlp_exporter *exporter;
    struct shared_totals *totals;
    spool_output *output;
    void *output_context;
};

/* Chunks then go to the exporter as well as to the output that `monitor` names. Unless the file
 * names an endpoint it does nothing: OTEL_* alone may be meant for the watched program. */
bool otlp_tap_open(struct otlp_tap *tap, const struct config *config,
                   struct monitor_options *monitor, struct error *error);
/* Call it before the monitor begins. A label's pid is left out of the target's name. */
bool otlp_tap_start(struct otlp_tap *tap, const char *target, struct error *error);
/* Sends what is left, once the monitor has stopped. */
void otlp_tap_close(struct otlp_tap *tap);
