#include "cli/otlp_tap.h"

#include <string.h>

#include "base/text.h"
#include "cli/cli.h"

static void count_and_pass_on(void *context, const uint8_t *chunk, size_t size)
{
    const struct otlp_tap *tap = context;
    shared_totals_feed(tap->totals, chunk, size);
    tap->output(tap->output_context, chunk, size);
}

bool otlp_tap_open(struct otlp_tap *tap, const struct config *config,
                   struct monitor_options *monitor, struct error *error)
{
    if (!config || !config->exporters.otlp.endpoint)
        return true;
    if (!(tap->exporter = otlp_exporter_create(config, cli_say, error)))
        return false;
    if (!(tap->totals = shared_totals_create()))
        return error_no_memory(error);
    tap->output = monitor->output;
    tap->output_context = monitor->output_context;
    monitor->output = count_and_pass_on;
    monitor->output_context = tap;
    return true;
}

bool otlp_tap_start(struct otlp_tap *tap, const char *target, struct error *error)
{
    if (!tap->exporter)
        return true;
    char name[TOTALS_LABEL_BYTES];
    const char *pid = strstr(target, " (pid ");
    text_copy_bytes(name, sizeof name, target, pid ? (size_t)(pid - target) : strlen(target));
    if (!shared_totals_begin(tap->totals, name))
        return error_no_memory(error);
    return otlp_exporter_start(tap->exporter, tap->totals, error);
}

void otlp_tap_close(struct otlp_tap *tap)
{
    otlp_exporter_destroy(tap->exporter);
    shared_totals_destroy(tap->totals);
    *tap = (struct otlp_tap){0};
}
