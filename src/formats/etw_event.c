#include "formats/etw_event.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

bool guid_equal(const struct guid *a, const struct guid *b)
{
    return memcmp(a, b, sizeof *a) == 0;
}

void guid_format(char out[GUID_TEXT_BYTES], const struct guid *guid)
{
    const uint8_t *b = guid->data4;
    snprintf(out, GUID_TEXT_BYTES, "%08x-%04x-%04x-%02x%02x-%02x%02x%02x%02x%02x%02x",
             (unsigned)guid->data1, guid->data2, guid->data3, b[0], b[1], b[2], b[3], b[4], b[5],
             b[6], b[7]);
}

bool guid_parse(const char *text, struct guid *guid)
{
    static const char shape[] = "xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx";
    bool braced = *text == '{';
    text += braced;
    uint64_t halves[2] = {0};
    for (size_t at = 0, digits = 0; shape[at]; at++) {
        int character = tolower((unsigned char)text[at]);
        if (shape[at] == '-' ? character != '-' : !isxdigit(character))
            return false;
        if (shape[at] != '-') {
            uint64_t *half = &halves[digits++ / 16];
            *half = *half << 4 |
                    (uint64_t)(isdigit(character) ? character - '0' : character - 'a' + 10);
        }
    }
    if (strcmp(text + sizeof shape - 1, braced ? "}" : "") != 0)
        return false;
    *guid = (struct guid){
        (uint32_t)(halves[0] >> 32), (uint16_t)(halves[0] >> 16), (uint16_t)halves[0], {0}};
    for (size_t i = 0; i < sizeof guid->data4; i++)
        guid->data4[i] = (uint8_t)(halves[1] >> (56 - 8 * i));
    return true;
}
