#include "formats/otlp_reply.h"

#include <string.h>

#include "base/buffer.h"
#include "base/text.h"
#include "formats/scan.h"

#define BLANKS " \t\r\n"
/* An error in a header must not silence the exporter for good. */
#define LONGEST_WAIT_S 3600

enum {
    RESPONSE_PARTIAL_SUCCESS = 1,
    PARTIAL_REJECTED = 1,
    MESSAGE = 2, /* in a partial success and in a Status alike */
};

struct field {
    uint64_t number, varint;
    struct cursor block;
};

static bool read_field(struct cursor *in, struct field *field)
{
    if (!cursor_left(in))
        return false;
    uint64_t tag = cursor_varint(in), type = tag & 7;
    *field = (struct field){.number = tag >> 3, .block = cursor_over("", 0)};
    size_t fixed_size = type == 1 ? 8 : 4;
    if (type == 0)
        field->varint = cursor_varint(in);
    else if (type == 2)
        field->block = cursor_block(in);
    else if ((type == 1 || type == 5) && cursor_left(in) >= fixed_size)
        in->at += fixed_size;
    else
        cursor_fail(in);
    return !in->failed;
}

static void copy_message(struct cursor text, struct otlp_reply *reply)
{
    text_copy_bytes(reply->message, sizeof reply->message, (const char *)text.at,
                    cursor_left(&text));
    for (unsigned char *at = (unsigned char *)reply->message; *at; at++) {
        if (at[0] == 0xC2 && at[1] < 0xA0)
            at[0] = at[1] = ' ';
        else if (*at < ' ' || *at == 0x7F)
            *at = ' ';
    }
}

void otlp_reply_parse(int status, const uint8_t *body, size_t size, struct otlp_reply *reply)
{
    *reply = (struct otlp_reply){0};
    if (!size)
        return;
    struct cursor outer = cursor_over(body, size), in = outer;
    struct field field;
    bool is_good = status / 100 == 2;
    if (is_good) {
        in = cursor_over("", 0);
        while (read_field(&outer, &field))
            if (field.number == RESPONSE_PARTIAL_SUCCESS)
                in = field.block;
    }
    while (read_field(&in, &field)) {
        if (field.number == MESSAGE)
            copy_message(field.block, reply);
        else if (field.number == PARTIAL_REJECTED && is_good && field.varint <= INT64_MAX)
            reply->rejected = (int64_t)field.varint;
    }
    if (outer.failed || in.failed)
        *reply = (struct otlp_reply){0};
}

bool otlp_status_is_retryable(int status)
{
    return status == 429 || status == 502 || status == 503 || status == 504;
}

/* Reads "Sun, 06 Nov 1994 08:49:37 GMT" as seconds since 1970; or UNKNOWN. */
static int64_t read_date(const char *text)
{
    static const char months[] = " Mar Apr May Jun Jul Aug Sep Oct Nov Dec Jan Feb";
    if (!(text = strchr(text, ',')))
        return UNKNOWN;
    text++;
    int64_t day = scan_number(&text), month = 0;
    while (month < 12 && strncmp(text, months + 4 * month, 4) != 0)
        month++;
    if (day < 1 || day > 31 || month == 12)
        return UNKNOWN;
    text += 4;
    int64_t year = scan_number(&text), seconds = 0;
    for (int i = 0; i < 3; i++) {
        int64_t part = scan_number(&text);
        if (part < 0 || part > 60 || *text++ != ":: "[i])
            return UNKNOWN;
        seconds = seconds * 60 + part;
    }
    if (year < 1970 || year > 9999 || !text_starts_with(text, "GMT"))
        return UNKNOWN;
    /* Years are counted from March, so that a leap day comes last. */
    year -= month >= 10;
    int64_t days = year * 365 + year / 4 - year / 100 + year / 400 + (153 * month + 2) / 5 + day;
    return (days - 719469) * 86400 + seconds;
}

int64_t otlp_retry_after_ns(const char *value, int64_t wall_ns)
{
    const char *rest = value;
    int64_t seconds = scan_number(&rest);
    if (seconds == UNKNOWN || rest[strspn(rest, BLANKS)]) {
        int64_t date = read_date(value);
        if (date == UNKNOWN)
            return UNKNOWN;
        seconds = max_i64(0, date - wall_ns / NS_PER_S);
    }
    return min_i64(seconds, LONGEST_WAIT_S) * NS_PER_S;
}
