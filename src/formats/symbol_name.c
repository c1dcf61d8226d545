#include "formats/symbol_name.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"

#define RUST_HASH_DIGITS 16
#define HEX_DIGITS "0123456789abcdef"

static bool drop_rust_hash(char *name)
{
    size_t length = strlen(name), tail = sizeof "::h" - 1 + RUST_HASH_DIGITS;
    if (length <= tail || !text_starts_with(name + length - tail, "::h") ||
        strspn(name + length - RUST_HASH_DIGITS, HEX_DIGITS) != RUST_HASH_DIGITS)
        return false;
    name[length - tail] = '\0';
    return true;
}

/* Returns the length of the escape at `text`, or 0 if there is none. */
static size_t read_rust_escape(const char *text, char *meant)
{
    static const char *const escapes[] = {"<$LT$", ">$GT$", "($LP$", ")$RP$",
                                          "&$RF$", "*$BP$", "@$SP$", ",$C$"};
    for (size_t i = 0; i < COUNT_OF(escapes); i++) {
        if (text_starts_with(text, escapes[i] + 1)) {
            *meant = escapes[i][0];
            return strlen(escapes[i] + 1);
        }
    }
    if (!text_starts_with(text, "$u") || strspn(text + 2, HEX_DIGITS) != 2 || text[4] != '$' ||
        text[2] < '2' || text[2] > '7')
        return 0;
    *meant = (char)strtol(text + 2, NULL, 16);
    return sizeof "$u20$" - 1;
}

static void decode_rust(char *name)
{
    char *out = name;
    for (const char *in = name; *in;) {
        /* A part cannot begin with an escape, so it is given an underscore. */
        if (text_starts_with(in, "_$") && (out == name || out[-1] == ':'))
            in++;
        char meant;
        size_t length = read_rust_escape(in, &meant);
        if (length) {
            *out++ = meant;
            in += length;
        } else if (text_starts_with(in, "..")) {
            *out++ = ':';
            *out++ = ':';
            in += 2;
        } else {
            *out++ = *in++;
        }
    }
    *out = '\0';
}

static void drop_parameters(char *name)
{
    char *at = strrchr(name, ')');
    if (!at || (at[1] && at[1] != ' ') || strpbrk(at, ":>"))
        return;
    for (size_t depth = 0; at > name; at--) {
        depth += *at == ')';
        if (*at == '(' && --depth == 0) {
            *at = '\0';
            return;
        }
    }
}

void symbol_name_tidy(char *name)
{
    char *clone = strstr(name, " [clone ");
    if (clone)
        *clone = '\0';
    if (drop_rust_hash(name))
        decode_rust(name);
    else
        drop_parameters(name);
}
