/* Quantities in ASCII for people, to about three digits. NAN gives "-". */
#pragma once

#include "base/common.h"

/* Returned by value, so `format_bytes(n).text` lasts to the end of the expression it is in. */
struct quantity {
    char text[32];
};

struct quantity format_duration(double ns);
/* Always in seconds, as --from and --to take them. */
struct quantity format_moment(int64_t ns);
struct quantity format_bytes(double bytes);
struct quantity format_percent(double percent);
struct quantity format_joules(double joules);
struct quantity format_watts(double watts);
struct quantity format_celsius(double celsius);
/* Whole, with its thousands set apart. */
struct quantity format_count(double count);
/* As a count when it is whole or large; otherwise with decimals. */
struct quantity format_number(double number);

/* "s", unless `count` is 1. */
const char *plural(double count);
