#include "base/units.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

/* Beyond this a number comes from a damaged file, and would not fit. */
#define LARGEST_SPELT_OUT 1e15

static const struct quantity unknown = {"-"};

static struct quantity three_digits(double value, const char *unit)
{
    struct quantity out;
    int decimals = value == 0 || value >= 99.95 ? 0 : value >= 9.995 ? 1 : 2;
    if (fabs(value) < LARGEST_SPELT_OUT)
        snprintf(out.text, sizeof out.text, "%.*f%s", decimals, value, unit);
    else
        snprintf(out.text, sizeof out.text, "%.2e%s", value, unit);
    return out;
}

struct quantity format_duration(double ns)
{
    struct quantity out;
    if (isnan(ns))
        return unknown;
    if (ns < 0.5)
        return three_digits(0, " s");
    if (ns < 999.5) {
        snprintf(out.text, sizeof out.text, "%.0f ns", ns);
        return out;
    }
    if (ns < 999.5e3)
        return three_digits(ns / 1e3, " us");
    if (ns < 999.5e6)
        return three_digits(ns / 1e6, " ms");
    double seconds = ns / 1e9;
    if (seconds < 599.5)
        return three_digits(seconds, " s");
    if (seconds < 2 * 3600)
        return three_digits(seconds / 60, " min");
    return three_digits(seconds / 3600, " h");
}

struct quantity format_moment(int64_t ns)
{
    struct quantity out;
    snprintf(out.text, sizeof out.text, "%.3f s", (double)ns / NS_PER_S);
    return out;
}

struct quantity format_bytes(double bytes)
{
    static const char *const units[] = {" KiB", " MiB", " GiB", " TiB", " PiB", " EiB"};
    struct quantity out;
    if (isnan(bytes))
        return unknown;
    if (bytes < 999.5) {
        snprintf(out.text, sizeof out.text, "%.0f B", fmax(bytes, 0));
        return out;
    }
    size_t unit = 0;
    for (bytes /= 1024; bytes >= 999.5 && unit + 1 < COUNT_OF(units); unit++)
        bytes /= 1024;
    return three_digits(bytes, units[unit]);
}

struct quantity format_percent(double percent)
{
    struct quantity out;
    if (isnan(percent))
        return unknown;
    if (percent < 1 || percent >= 9.95)
        return three_digits(percent, "%");
    snprintf(out.text, sizeof out.text, "%.1f%%", percent);
    return out;
}

struct quantity format_joules(double joules)
{
    static const char *const units[] = {" uJ", " mJ", " J", " kJ", " MJ"};
    if (isnan(joules))
        return unknown;
    if (joules <= 0)
        return (struct quantity){"0 J"};
    size_t unit = 0;
    for (joules *= 1e6; joules >= 999.5 && unit + 1 < COUNT_OF(units); unit++)
        joules /= 1000;
    return three_digits(joules, units[unit]);
}

struct quantity format_watts(double watts)
{
    return isnan(watts) ? unknown : three_digits(watts, " W");
}

struct quantity format_celsius(double celsius)
{
    struct quantity out;
    snprintf(out.text, sizeof out.text, "%.0f C", celsius);
    return isnan(celsius) ? unknown : out;
}

struct quantity format_count(double count)
{
    if (isnan(count))
        return unknown;
    if (count < 0 || count >= LARGEST_SPELT_OUT)
        return three_digits(count, "");
    char digits[20];
    snprintf(digits, sizeof digits, "%.0f", count);
    struct quantity out = {""};
    char *end = out.text;
    for (size_t i = 0, length = strlen(digits); i < length; i++) {
        if (i && (length - i) % 3 == 0)
            *end++ = ',';
        *end++ = digits[i];
    }
    return out;
}

struct quantity format_number(double number)
{
    return number < 100 && number != floor(number) ? three_digits(number, "")
                                                   : format_count(number);
}

const char *plural(double count)
{
    return count == 1 ? "" : "s";
}
