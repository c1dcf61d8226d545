#include "trades/sheet_dates.h"

#include <math.h>

#include "base/ascii.h"
#include "trades/sheet_numbers.h"

#define DAY_S 86400
#define SPREADSHEET_DAYS_TO_1970 25569

struct parts {
    int numbers[3], widths[3], count;
    int month; /* if it was named */
    int hour, minute, second, zone_minutes;
    int64_t fraction_ns;
    bool has_clock;
};

/* English, German, French, Spanish, Italian, Portuguese and Dutch. */
static const char *const MONTHS[] = {"jan*|ene*|gen*|jän*",
                                     "feb*|fév*|fev*",
                                     "mar*|mär*|mrz|mrt|maart",
                                     "apr*|avr*|abr*",
                                     "may*|mai*|mag*|mei",
                                     "jun*|juin|giu*",
                                     "jul*|juil*|lug*",
                                     "aug*|aoû*|ago*",
                                     "sep*|set*",
                                     "oct*|okt*|ott*|out*",
                                     "nov*",
                                     "dec*|dez*|déc*|dic*"};
static const char FILLERS[] =
    "t|z|utc|gmt|at|of|de|st|nd|rd|th|uhr|mon*|tue*|wed*|thu*|fri*|sat*|sun*|年|月|日";
static const struct {
    const char *names;
    int hours;
} ZONES[] = {{"edt", -4},    {"est|cdt", -5},    {"cst|mdt", -6},      {"mst|pdt", -7},
             {"pst", -8},    {"cet|bst|mez", 1}, {"cest|eet|mesz", 2}, {"eest|msk", 3},
             {"hkt|sgt", 8}, {"jst|kst", 9}};

/* Returns how many digits there were. */
static int take_number(const char **at, const char *end, int64_t *value)
{
    const char *from = *at, *next = from;
    int64_t sum = 0;
    for (; next < end && ascii_is_digit(*next) && next - from < 18; next++)
        sum = sum * 10 + (*next - '0');
    *at = next;
    *value = sum;
    return (int)(next - from);
}

static bool digit_follows(const char *at, const char *end, char mark)
{
    return end - at > 1 && *at == mark && ascii_is_digit(at[1]);
}

/* From the mark after the hour. */
static bool take_clock(const char **at, const char *end, int64_t hour, struct parts *parts)
{
    char mark = *(*at)++;
    int64_t minute, second = 0;
    if (parts->has_clock || hour > 24 || take_number(at, end, &minute) > 2)
        return false;
    if (digit_follows(*at, end, mark)) {
        ++*at;
        if (take_number(at, end, &second) > 2)
            return false;
        if (digit_follows(*at, end, '.') || digit_follows(*at, end, ',') ||
            digit_follows(*at, end, ':'))
            for (int64_t unit = NS_PER_S / 10; ++*at < end && ascii_is_digit(**at); unit /= 10)
                parts->fraction_ns += (**at - '0') * unit;
    }
    parts->hour = (int)hour;
    parts->minute = (int)minute;
    parts->second = (int)second;
    return parts->has_clock = true;
}

static bool take_zone(const char **at, const char *end, struct parts *parts)
{
    int sign = *(*at)++ == '-' ? -1 : 1;
    int64_t hours, minutes = 0;
    if (take_number(at, end, &hours) > 2) {
        minutes = hours % 100;
        hours /= 100;
    } else if (digit_follows(*at, end, ':')) {
        ++*at;
        take_number(at, end, &minutes);
    }
    if (hours > 14 || minutes > 59)
        return false;
    parts->zone_minutes = sign * (int)(hours * 60 + minutes);
    return true;
}

static void add_part(struct parts *parts, int64_t value, int width)
{
    parts->numbers[parts->count] = (int)value;
    parts->widths[parts->count++] = width;
}

/* hhmmss, with nothing between. */
static void set_packed_clock(struct parts *parts, int64_t value)
{
    parts->hour = (int)(value / 10000);
    parts->minute = (int)(value / 100 % 100);
    parts->second = (int)(value % 100);
    parts->has_clock = true;
}

static bool take_digits_part(const char **at, const char *end, struct parts *parts)
{
    int64_t value;
    int width = take_number(at, end, &value);
    bool date_is_whole = parts->count + (parts->month > 0) >= 3;
    if (width <= 2 &&
        (digit_follows(*at, end, ':') ||
         (date_is_whole && (digit_follows(*at, end, '.') || digit_follows(*at, end, '-')))))
        return take_clock(at, end, value, parts);
    if (date_is_whole) {
        if (parts->has_clock || (width != 6 && width != 4 && width > 2))
            return false;
        set_packed_clock(parts, value * (width == 6 ? 1 : width == 4 ? 100 : 10000));
    } else if (parts->count == 0 && (width == 8 || width == 14)) {
        if (width == 14) {
            set_packed_clock(parts, value % 1000000);
            value /= 1000000;
        }
        add_part(parts, value / 10000, 4);
        add_part(parts, value / 100 % 100, 2);
        add_part(parts, value % 100, 2);
    } else if (width <= 4) {
        add_part(parts, value, width);
    } else {
        return false;
    }
    return true;
}

static bool take_word(const char **at, const char *end, struct parts *parts)
{
    struct sheet_cell word = {*at, 0};
    for (; *at < end && (ascii_is_letter(**at) || ((uint8_t) * *at >= 0x80 && **at != '\xE2'));
         ++*at)
        word.size++;
    if (word.size == 1 && end - *at > 1 && **at == '.' && ascii_lower((*at)[1]) == 'm') {
        word.size += 2;
        *at += 2;
    }
    if (sheet_cell_is(word, FILLERS))
        return true;
    if (sheet_cell_is(word, "am|pm|a.m|p.m")) {
        bool fits = parts->has_clock && parts->hour <= 12;
        parts->hour = parts->hour % 12 + (ascii_lower(*word.text) == 'p' ? 12 : 0);
        return fits;
    }
    for (size_t i = 0; i < COUNT_OF(MONTHS) && !parts->month; i++)
        if (sheet_cell_is(word, MONTHS[i])) {
            parts->month = (int)i + 1;
            return true;
        }
    for (size_t i = 0; i < COUNT_OF(ZONES); i++)
        if (sheet_cell_is(word, ZONES[i].names)) {
            parts->zone_minutes = ZONES[i].hours * 60;
            return true;
        }
    return false;
}

static bool split_date(struct sheet_cell cell, struct parts *parts)
{
    *parts = (struct parts){0};
    bool fine = cell.size <= 80;
    for (const char *at = cell.text, *end = at + cell.size; fine && at < end;) {
        char c = *at;
        if (ascii_is_digit(c))
            fine = take_digits_part(&at, end, parts);
        else if ((c == '+' || c == '-') && parts->has_clock && digit_follows(at, end, c) &&
                 (parts->count == 0 || parts->count + (parts->month > 0) >= 3 || c == '+' ||
                  parts->month))
            fine = take_zone(&at, end, parts);
        else if (c == '-' || c == ' ' || c == '/' || c == '.' || c == ',' ||
                 (c == 'T' && digit_follows(at, end, c)) || c == ';' || c == '\'' || c == '_')
            at++;
        else if (c == '\xC2' && end - at >= 2) /* a no-break space */
            at += 2;
        else if (c == '\xE2' && end - at >= 3) /* a narrow one, or a dash */
            at += 3;
        else
            fine = (ascii_is_letter(c) || (uint8_t)c >= 0x80) && take_word(&at, end, parts);
    }
    return fine && parts->hour <= 24 && parts->minute < 60 && parts->second <= 60;
}

static int64_t clock_ns(const struct parts *parts)
{
    int seconds = (parts->hour * 60 + parts->minute - parts->zone_minutes) * 60 + parts->second;
    return seconds * NS_PER_S + parts->fraction_ns;
}

static bool days_since_1970(int year, int month, int day, int64_t *days)
{
    static const int BEFORE[] = {0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365};
    if (year < 1800 || year > 2200 || month < 1 || month > 12)
        return false;
    int leap = year % 4 == 0 && (year % 100 != 0 || year % 400 == 0), past = year - 1;
    int leap_days = past / 4 - past / 100 + past / 400 - 477; /* as many came before 1970 */
    *days = (year - 1970) * 365 + leap_days + BEFORE[month - 1] + (month > 2 && leap) + day - 1;
    return day >= 1 && day <= BEFORE[month] - BEFORE[month - 1] + (month == 2 && leap);
}

static bool assemble(const struct parts *parts, enum date_order order, struct sheet_date *date)
{
    const int *n = parts->numbers;
    int year, month = parts->month, day;
    bool year_first = parts->widths[0] > 2;
    if (parts->count != (month ? 2 : 3))
        return false;
    if (month) {
        year_first |= order == DATE_YMD && parts->widths[1] <= 2;
        year = n[!year_first];
        day = n[year_first];
    } else if (year_first || order == DATE_YMD) {
        year = n[0];
        month = n[1];
        day = n[2];
    } else {
        year = n[2];
        month = n[order == DATE_DMY];
        day = n[order != DATE_DMY];
    }
    if (year < 100)
        year += year < 69 ? 2000 : 1900;
    int64_t days;
    if (!days_since_1970(year, month, day, &days))
        return false;
    *date = (struct sheet_date){days * DAY_S * NS_PER_S + clock_ns(parts), parts->has_clock,
                                !parts->month && !year_first};
    return true;
}

/* A spreadsheet's count of days, or Unix time in seconds or a thousandth of the unit before. */
static bool parse_count(struct sheet_cell cell, struct sheet_date *date)
{
    struct sheet_number number;
    if (!sheet_parse_number(cell, '.', &number) && !sheet_parse_number(cell, ',', &number))
        return false;
    double value = number.value;
    if (number.currency || number.is_percent)
        return false;
    if (value >= 20000 && value < 80000) {
        int64_t seconds = llround((value - SPREADSHEET_DAYS_TO_1970) * DAY_S);
        *date = (struct sheet_date){seconds * NS_PER_S, value != floor(value), false};
        return true;
    }
    for (int64_t unit = NS_PER_S; unit > 0; unit /= 1000)
        if (value * (double)unit >= 1e17 && value * (double)unit < 7e18) {
            int64_t part = llround((value - floor(value)) * (double)unit);
            *date = (struct sheet_date){(int64_t)value * unit + part, true, false};
            return true;
        }
    return false;
}

/* Negative if they are no digits. */
static int two_digits(const char *at)
{
    unsigned tens = (unsigned)(at[0] - '0'), ones = (unsigned)(at[1] - '0');
    return tens < 10 && ones < 10 ? (int)(tens * 10 + ones) : -10000;
}

/* The quick way, for what large files have: 2024-01-31 09:30:00. */
static bool parse_usual(struct sheet_cell cell, struct sheet_date *date)
{
    const char *at = cell.text;
    if (cell.size != 19 || at[4] != '-' || at[7] != '-' || (at[10] != ' ' && at[10] != 'T') ||
        at[13] != ':' || at[16] != ':')
        return false;
    int year = two_digits(at) * 100 + two_digits(at + 2);
    int hour = two_digits(at + 11), minute = two_digits(at + 14), second = two_digits(at + 17);
    int64_t days;
    if ((hour | minute | second) < 0 || hour > 23 || minute > 59 || second > 59 ||
        !days_since_1970(year, two_digits(at + 5), two_digits(at + 8), &days))
        return false;
    *date = (struct sheet_date){(days * DAY_S + (hour * 60 + minute) * 60 + second) * NS_PER_S,
                                true, false};
    return true;
}

bool sheet_parse_date(struct sheet_cell cell, enum date_order order, struct sheet_date *date)
{
    struct parts parts;
    return parse_usual(cell, date) || (split_date(cell, &parts) && assemble(&parts, order, date)) ||
           parse_count(cell, date);
}

bool sheet_parse_clock(struct sheet_cell cell, int64_t *ns)
{
    struct parts parts;
    if (!split_date(cell, &parts) || !parts.has_clock || parts.count || parts.month)
        return false;
    *ns = clock_ns(&parts);
    return true;
}
