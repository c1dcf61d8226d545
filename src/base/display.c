#include "base/display.h"

#include <stdio.h>
#include <string.h>

#include "base/text.h"

#define REPLACEMENT 0xFFFD
#define LONGEST_CHARACTER 4

struct interval {
    uint32_t first, last;
};

static const struct interval hazards[] = {
    {0x00, 0x1F},     {0x7F, 0x9F},     {0x61C, 0x61C},
    {0x200E, 0x200F}, {0x2028, 0x202E}, {0x2066, 0x2069},
};

/* The main blocks of combining and of East Asian wide characters. wcwidth() would depend on the
 * locale, and Windows has none. */
static const struct interval widthless[] = {
    {0x300, 0x36F},   {0x483, 0x489},   {0x591, 0x5BD},   {0x64B, 0x65F},   {0xE31, 0xE31},
    {0xE34, 0xE3A},   {0xE47, 0xE4E},   {0x1160, 0x11FF}, {0x1AB0, 0x1AFF}, {0x1DC0, 0x1DFF},
    {0x200B, 0x200D}, {0x2060, 0x2064}, {0x20D0, 0x20FF}, {0x3099, 0x309A}, {0xFE00, 0xFE0F},
    {0xFE20, 0xFE2F}, {0xFEFF, 0xFEFF},
};
static const struct interval wide[] = {
    {0x1100, 0x115F},   {0x26A1, 0x26A1},   {0x2705, 0x2705},   {0x2728, 0x2728},
    {0x274C, 0x274C},   {0x2B50, 0x2B50},   {0x2E80, 0x303E},   {0x3041, 0xA4CF},
    {0xAC00, 0xD7A3},   {0xF900, 0xFAFF},   {0xFE30, 0xFE6F},   {0xFF01, 0xFF60},
    {0xFFE0, 0xFFE6},   {0x1F300, 0x1F64F}, {0x1F680, 0x1F6FF}, {0x1F7E0, 0x1F7EB},
    {0x1F900, 0x1F9FF}, {0x1FA70, 0x1FAFF}, {0x20000, 0x3FFFD},
};

static bool is_within(uint32_t character, const struct interval *intervals, size_t count)
{
    for (size_t i = 0; i < count && character >= intervals[i].first; i++) {
        if (character <= intervals[i].last)
            return true;
    }
    return false;
}

bool display_is_hazard(uint32_t character)
{
    return is_within(character, hazards, COUNT_OF(hazards));
}

uint32_t display_next(const char **text, size_t size)
{
    const uint8_t *bytes = (const uint8_t *)*text;
    size_t length = bytes[0] < 0x80 ? 1 : text_character_length(*text, size);
    if (!length) {
        /* What is left of a cut character is one fault, not several. */
        for (length = 1; bytes[0] >= 0xC2 && length < size && length < 3; length++) {
            if ((bytes[length] & 0xC0) != 0x80)
                break;
        }
        *text += length;
        return REPLACEMENT;
    }
    uint32_t character = length == 1 ? bytes[0] : bytes[0] & (0xFFu >> (length + 1));
    for (size_t i = 1; i < length; i++)
        character = character << 6 | (bytes[i] & 0x3Fu);
    *text += length;
    return character;
}

static uint32_t next_in_string(const char **text)
{
    size_t size = 1;
    while (size < LONGEST_CHARACTER && (*text)[size])
        size++;
    return display_next(text, size);
}

void display_text(char *out, size_t capacity, const char *text)
{
    size_t used = 0;
    while (text && *text) {
        const char *shown = text;
        uint32_t character = next_in_string(&text);
        size_t length = (size_t)(text - shown);
        char escape[12];
        if (character == REPLACEMENT) {
            shown = "\xEF\xBF\xBD";
            length = strlen(shown);
        } else if (display_is_hazard(character)) {
            if (character == '\n' || character == '\t')
                snprintf(escape, sizeof escape, "\\%c", character == '\n' ? 'n' : 't');
            else
                snprintf(escape, sizeof escape, character < 0x80 ? "\\x%02x" : "\\u%04x",
                         (unsigned)character);
            shown = escape;
            length = strlen(shown);
        }
        if (used + length >= capacity)
            break;
        memcpy(out + used, shown, length);
        used += length;
    }
    if (capacity)
        out[used] = '\0';
}

static int width_of(uint32_t character)
{
    if (is_within(character, widthless, COUNT_OF(widthless)))
        return 0;
    return is_within(character, wide, COUNT_OF(wide)) ? 2 : 1;
}

int display_width(const char *text)
{
    int width = 0;
    while (*text)
        width += width_of(next_in_string(&text));
    return width;
}

size_t display_fit(const char *text, int columns)
{
    const char *end = text;
    for (const char *next = text; *next; end = next) {
        columns -= width_of(next_in_string(&next));
        if (columns < 0)
            break;
    }
    return (size_t)(end - text);
}
