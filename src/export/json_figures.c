#include "export/json_figures.h"

#include <math.h>

double known_or_nan(int64_t value)
{
    return value < 0 ? NAN : (double)value;
}

void json_seconds(struct json *json, const char *key, double ns)
{
    json_number(json, key, ns / NS_PER_S);
}

void json_ms(struct json *json, const char *key, double ns)
{
    json_number(json, key, ns / NS_PER_MS);
}

void json_name(struct json *json, const char *key, const char *text)
{
    json_text(json, key, text && *text ? text : NULL);
}

void json_spread(struct json *json, const char *key, struct spread spread)
{
    if (isnan(spread.mean)) {
        json_null(json, key);
        return;
    }
    json_begin_object(json, key);
    json_number(json, "min", spread.min);
    json_number(json, "mean", spread.mean);
    json_number(json, "max", spread.max);
    json_end_object(json);
}
