/* The JSON report's keys for models and their sessions. */
#pragma once

#include "analysis/summary.h"
#include "base/json.h"

/* Writes `models` and `models_omitted`. */
void models_json_write(struct json *json, const struct models *models);
