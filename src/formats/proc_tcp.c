#include "formats/proc_tcp.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "formats/scan.h"

#define HEX "0123456789ABCDEF"
#define WORD_DIGITS ((size_t)8)
#define PORT_DIGITS 4

bool proc_tcp_parse_listener(const char *line, struct tcp_listener *listener)
{
    scan_skip_words(&line, 1);
    line += strspn(line, " ");
    size_t digits = strspn(line, HEX);
    if ((digits != WORD_DIGITS && digits != 4 * WORD_DIGITS) || line[digits] != ':' ||
        strspn(line + digits + 1, HEX) != PORT_DIGITS)
        return false;

    /* Each word of the address is printed as a number in the machine's own byte order. */
    uint8_t bytes[16];
    for (size_t i = 0; i < digits / WORD_DIGITS; i++) {
        char text[WORD_DIGITS + 1] = "";
        memcpy(text, line + i * WORD_DIGITS, WORD_DIGITS);
        uint32_t word = (uint32_t)strtoul(text, NULL, 16);
        memcpy(bytes + i * sizeof word, &word, sizeof word);
    }
    if (digits == WORD_DIGITS)
        listener->address = ip_address_v4(bytes);
    else
        memcpy(listener->address.bytes, bytes, sizeof bytes);
    listener->port = (int)strtol(line + digits + 1, NULL, 16);

    scan_skip_words(&line, 2);
    if (!text_starts_with(line, " 0A "))
        return false;
    scan_skip_words(&line, 6); /* the state, queues, timer, retransmits, owner and timeout */
    listener->inode = scan_number(&line);
    return listener->inode > 0;
}
