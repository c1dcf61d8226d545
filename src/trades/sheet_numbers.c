#include "trades/sheet_numbers.h"

#include <math.h>
#include <string.h>

#include "base/ascii.h"
#include "base/text.h"

#define LARGEST 1e30 /* as much as a tracker takes */

/* The last of each list are Windows-1252's. */
static const char *const SPACES[] = {" ", "\xC2\xA0", "\xE2\x80\xAF", "\xE2\x80\x89", "\xA0", NULL};
static const char *const APOSTROPHES[] = {"'", "\xE2\x80\x99", "\x92", NULL};
static const char *const MINUSES[] = {"-", "\xE2\x88\x92", "\xE2\x80\x93", "\x96", NULL};
static const char *const CURRENCIES[] = {
    "$",  "US$", "R$",  "A$",  "AU$", "C$",   "CA$", "HK$", "NZ$", "S$",   "€",    "£",    "¥",
    "￥", "₹",   "₽", "₩",   "₺",   "₿",  "₪",   "฿",   "円",  "元",   "zł",   "Kč",   "kr.",
    "kr", "Fr.", "Ft",  "Rs.", "Rs",  "usdt", "usd", "eur", "gbp", "\x80", "\xA3", "\xA5", NULL};

static size_t length_among(const char *const *list, const char *at, const char *end)
{
    for (; *list; list++) {
        if (**list != *at)
            continue;
        size_t size = strlen(*list);
        if (size <= (size_t)(end - at) && memcmp(at, *list, size) == 0)
            return size;
    }
    return 0;
}

/* A sign, or a code such as USD or USDT. */
static size_t currency_length(const char *at, const char *end)
{
    size_t size = 0;
    while (at + size < end && at[size] >= 'A' && at[size] <= 'Z')
        size++;
    return size == 3 || size == 4 ? size : length_among(CURRENCIES, at, end);
}

struct signs {
    int minuses, opened, closed;
};

/* Takes what may stand before or after the digits, and returns where that ends. */
static const char *take_signs(const char *at, const char *end, struct signs *signs,
                              struct sheet_number *number)
{
    for (size_t size; at < end && !ascii_is_digit(*at); at += size) {
        if ((size = length_among(MINUSES, at, end))) {
            signs->minuses++;
        } else if (*at == '(' || *at == ')' || *at == '%' || *at == '+' || *at == '\'') {
            size = 1;
            signs->opened += *at == '(';
            signs->closed += *at == ')';
            number->is_percent |= *at == '%';
        } else if (!number->currency && (size = currency_length(at, end))) {
            number->currency = (uint32_t)text_hash_bytes(0, at, size) | 1;
        } else if (!(size = length_among(SPACES, at, end))) {
            break;
        }
    }
    return at;
}

/* Digits past the eighteenth only count towards the size. */
struct digits {
    uint64_t value;
    int exponent;
};

static const char *take_digits(const char *at, const char *end, struct digits *digits, int step)
{
    for (; at < end && ascii_is_digit(*at); at++) {
        bool fits = digits->value < UINT64_C(1000000000000000000);
        if (fits)
            digits->value = digits->value * 10 + (uint64_t)(*at - '0');
        digits->exponent += step + !fits;
    }
    return at;
}

/* NULL if the groups are not those of thousands, or of India's lakhs. */
static const char *take_whole(const char *at, const char *end, char decimal, struct digits *digits)
{
    const char *from = at;
    at = take_digits(at, end, digits, 0);
    ptrdiff_t first = at - from, last = 3;
    while (at < end && *at != decimal) {
        size_t size = *at == '.' || *at == ',' ? 1 : length_among(SPACES, at, end);
        size = size ? size : length_among(APOSTROPHES, at, end);
        if (!size || at + size == end || !ascii_is_digit(at[size]))
            break;
        const char *group = at + size;
        at = take_digits(group, end, digits, 0);
        last = at - group;
        if (first < 1 || first > 3 || *from == '0' || last < 2 || last > 3)
            return NULL;
    }
    return last == 3 ? at : NULL;
}

static const char *take_exponent(const char *at, const char *end, struct digits *digits)
{
    if (end - at < 2 || ascii_lower(*at) != 'e')
        return at;
    const char *next = at + 1 + (at[1] == '-' || at[1] == '+'), *from = next;
    int exponent = 0;
    for (; next < end && ascii_is_digit(*next) && exponent < 1000; next++)
        exponent = exponent * 10 + (*next - '0');
    digits->exponent += at[1] == '-' ? -exponent : exponent;
    return next == from ? at : next;
}

static double value_of(struct digits digits)
{
    static const double POWERS[] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                    1e8,  1e9,  1e10, 1e11, 1e12, 1e13, 1e14, 1e15,
                                    1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};
    if (digits.exponent <= 0 && digits.exponent > -(int)COUNT_OF(POWERS))
        return (double)digits.value / POWERS[-digits.exponent];
    return (double)digits.value * pow(10, digits.exponent);
}

/* The quick way, for what large files have: -123.45. */
static bool parse_bare(struct sheet_cell cell, char decimal, double *value)
{
    static const double SIGNS[] = {1, -1};
    if (cell.size == 0 || cell.size > 18)
        return false;
    const char *end = cell.text + cell.size, *mark = end - 1;
    bool is_negative = *cell.text == '-', has_mark = false;
    uint64_t sum = 0;
    for (const char *at = cell.text + is_negative; at < end; at++) {
        unsigned digit = (unsigned)(*at - '0');
        if (digit < 10) {
            sum = sum * 10 + digit;
        } else if (*at == decimal && !has_mark) {
            has_mark = true;
            mark = at;
        } else {
            return false;
        }
    }
    /* Adding zero turns -0 into 0. */
    *value = SIGNS[is_negative] * value_of((struct digits){sum, (int)(mark + 1 - end)}) + 0.0;
    return cell.size > (size_t)is_negative + has_mark;
}

static bool parse_dressed(struct sheet_cell cell, char decimal, struct sheet_number *number)
{
    const char *at = cell.text, *end = at + cell.size;
    struct signs signs = {0};
    struct digits digits = {0};
    if (cell.size == 0 || cell.size > 400)
        return false;
    const char *from = take_signs(at, end, &signs, number);
    if (signs.closed || !(at = take_whole(from, end, decimal, &digits)))
        return false;
    bool has_mark = at < end && *at == decimal;
    if (has_mark)
        at = take_digits(at + 1, end, &digits, -1);
    if (at - from == has_mark)
        return false;
    if (at < end && take_signs(take_exponent(at, end, &digits), end, &signs, number) != end)
        return false;
    if (signs.opened != signs.closed || signs.opened > 1 || signs.minuses > 1)
        return false;
    double value = value_of(digits);
    number->value = (signs.minuses || signs.opened) && value > 0 ? -value : value;
    return value <= LARGEST;
}

bool sheet_parse_number(struct sheet_cell cell, char decimal, struct sheet_number *number)
{
    *number = (struct sheet_number){0};
    return parse_bare(cell, decimal, &number->value) || parse_dressed(cell, decimal, number);
}

char sheet_decimal_mark_of(struct sheet_cell cell)
{
    struct sheet_number point, comma;
    bool with_point = sheet_parse_number(cell, '.', &point);
    if (with_point != sheet_parse_number(cell, ',', &comma))
        return with_point ? '.' : ',';
    return with_point && point.value != comma.value ? '?' : 0;
}

bool sheet_is_number(struct sheet_cell cell)
{
    struct sheet_number number;
    return sheet_parse_number(cell, '.', &number) || sheet_parse_number(cell, ',', &number);
}
