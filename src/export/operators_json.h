/* A model's operators in the JSON report. */
#pragma once

#include "analysis/operators.h"
#include "base/json.h"

/* Adds its keys to the object that is open. */
void operators_json_write(struct json *json, const struct operators *operators);
