/* The JSON report's keys for devices. */
#pragma once

#include "analysis/summary.h"
#include "base/json.h"

/* Writes `devices` and `energy`. */
void devices_json_write(struct json *json, const struct summary *summary);
/* Writes `joules_per_inference` and the keys beside it, for a model or a session. */
void costs_json_write(struct json *json, const cost_list *costs);
