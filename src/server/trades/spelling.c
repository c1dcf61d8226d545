#include "server/trades/spelling.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "trades/tracker.h"

#define MS_PER_MINUTE INT64_C(60000)
#define MS_PER_DAY (1440 * MS_PER_MINUTE)

static int days_in_month(int year, int month)
{
    static const int days[] = {31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
    bool is_leap = year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
    return days[month - 1] + (month == 2 && is_leap);
}

static int days_before_year(int year)
{
    int past = year - 1;
    return past * 365 + past / 4 - past / 100 + past / 400;
}

struct spelling spelling_of_time(int64_t time_ms)
{
    struct spelling out = {""};
    if (time_ms == TRADE_NO_TIME)
        return out;
    int day = (int)((time_ms - TRADE_EARLIEST_MS) / MS_PER_DAY);
    int ms = (int)((time_ms - TRADE_EARLIEST_MS) % MS_PER_DAY);
    int year = day / 366 + 1, month = 1;
    while (days_before_year(year + 1) <= day)
        year++;
    for (day -= days_before_year(year); day >= days_in_month(year, month); month++)
        day -= days_in_month(year, month);
    snprintf(out.text, sizeof out.text, "%04d-%02d-%02dT%02d:%02d:%02d.%03dZ", year, month, day + 1,
             ms / 3600000, ms / 60000 % 60, ms / 1000 % 60, ms % 1000);
    return out;
}

struct spelling spelling_of_number(double number)
{
    struct spelling out = {""};
    for (int digits = 15; digits <= 17 && !isnan(number); digits++) {
        snprintf(out.text, sizeof out.text, "%.*g", digits, number);
        if (strtod(out.text, NULL) == number)
            break;
    }
    return out;
}

static bool take_mark(const char **at, const char *marks)
{
    bool is_there = **at && strchr(marks, **at);
    *at += is_there;
    return is_there;
}

static bool take_digits(const char **at, int count, int low, int high, int *value)
{
    for (*value = 0; count; count--) {
        if (!take_mark(at, "0123456789"))
            return false;
        *value = *value * 10 + (*at)[-1] - '0';
    }
    return *value >= low && *value <= high;
}

static bool take_date(const char **at, int64_t *time_ms)
{
    int year, month, day;
    if (!take_digits(at, 4, 1, 9999, &year) || !take_mark(at, "-") ||
        !take_digits(at, 2, 1, 12, &month) || !take_mark(at, "-") ||
        !take_digits(at, 2, 1, days_in_month(year, month), &day))
        return false;
    while (--month)
        day += days_in_month(year, month);
    *time_ms = TRADE_EARLIEST_MS + (days_before_year(year) + day - 1) * MS_PER_DAY;
    return true;
}

static bool take_clock(const char **at, int64_t *time_ms)
{
    int hour, minute, second = 0, digit;
    if (!take_digits(at, 2, 0, 23, &hour) || !take_mark(at, ":") ||
        !take_digits(at, 2, 0, 59, &minute))
        return false;
    bool has_seconds = take_mark(at, ":");
    if (has_seconds && !take_digits(at, 2, 0, 60, &second))
        return false;
    *time_ms += (hour * 60 + minute) * MS_PER_MINUTE + second * INT64_C(1000);
    if (has_seconds && take_mark(at, "."))
        for (int64_t worth = 100; take_digits(at, 1, 0, 9, &digit); worth /= 10)
            *time_ms += digit * worth;
    return true;
}

static bool take_zone(const char **at, int64_t *time_ms)
{
    int sign = **at == '-' ? -1 : 1, hours, minutes = 0;
    if (!**at || take_mark(at, "Zz"))
        return true;
    if (!take_mark(at, "+-") || !take_digits(at, 2, 0, 23, &hours) ||
        ((take_mark(at, ":") || **at) && !take_digits(at, 2, 0, 59, &minutes)))
        return false;
    *time_ms -= MS_PER_MINUTE * sign * (hours * 60 + minutes);
    return true;
}

bool spelling_read_time(const char *text, int64_t *time_ms)
{
    return take_date(&text, time_ms) &&
           (!take_mark(&text, "Tt ") ||
            (take_clock(&text, time_ms) && take_zone(&text, time_ms))) &&
           !*text;
}
