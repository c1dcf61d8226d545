/* What a configuration asks of a monitor. */
#pragma once

#include "monitor/config.h"
#include "monitor/monitor.h"

/* Sets all but the retention and ETW. `config` must outlive `options`. */
void config_to_options(const struct config *config, struct monitor_options *options);
/* At the rate that holds once flags have had their say. */
struct retention config_retention(const struct config *config, int hz);
