/* How the JSON report writes its times, names and spreads. */
#pragma once

#include "analysis/measure.h"
#include "base/json.h"

/* NAN for a negative value. */
double known_or_nan(int64_t value);

/* Each is null if it is unknown. */
void json_seconds(struct json *json, const char *key, double ns);
void json_ms(struct json *json, const char *key, double ns);
void json_spread(struct json *json, const char *key, struct spread spread);
/* null for "". */
void json_name(struct json *json, const char *key, const char *text);
