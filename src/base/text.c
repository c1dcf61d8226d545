#include "base/text.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

/* How many bytes at `bytes` could begin a character, and in `needed` how many it takes. The
 * ranges are those of the Unicode standard's table of well-formed byte sequences. */
static size_t well_formed_prefix(const unsigned char *bytes, size_t size, size_t *needed)
{
    unsigned char lead = bytes[0];
    *needed = lead < 0x80 ? 1 : lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : 4;
    if (lead >= 0x80 && (lead < 0xC2 || lead > 0xF4))
        return 0;
    unsigned char low = lead == 0xE0 ? 0xA0 : lead == 0xF0 ? 0x90 : 0x80;
    unsigned char high = lead == 0xED ? 0x9F : lead == 0xF4 ? 0x8F : 0xBF;
    size_t length = 1;
    while (length < *needed && length < size && bytes[length] >= low && bytes[length] <= high) {
        length++;
        low = 0x80;
        high = 0xBF;
    }
    return length;
}

size_t text_character_length(const char *bytes, size_t size)
{
    size_t needed = 0;
    if (size == 0 || well_formed_prefix((const unsigned char *)bytes, size, &needed) != needed)
        return 0;
    return needed;
}

size_t text_copy_bytes(char *out, size_t capacity, const char *bytes, size_t size)
{
    static const char replacement[] = "\xEF\xBF\xBD";
    if (capacity == 0)
        return 0;
    size_t length = 0;
    for (size_t at = 0; at < size && bytes[at];) {
        size_t needed = 0;
        size_t found = well_formed_prefix((const unsigned char *)bytes + at, size - at, &needed);
        size_t adds = found == needed ? found : sizeof replacement - 1;
        if (length + adds >= capacity)
            break;
        memcpy(out + length, found == needed ? bytes + at : replacement, adds);
        length += adds;
        at += found ? found : 1;
    }
    out[length] = '\0';
    return length;
}

size_t text_copy(char *out, size_t capacity, const char *text)
{
    return text_copy_bytes(out, capacity, text, strlen(text));
}

char *text_duplicate(const char *text)
{
    if (!text)
        return NULL;
    size_t size = strlen(text) + 1;
    char *copy = memory_allocate(size);
    return copy ? memcpy(copy, text, size) : NULL;
}

bool text_starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

const char *text_file_name(const char *path)
{
    const char *name = path;
    for (const char *at = path; *at; at++)
        if (*at == '/' || *at == '\\')
            name = at + 1;
    return name;
}

uint64_t text_hash_bytes(uint64_t hash, const char *text, size_t size)
{
    size_t left = size;
    uint64_t word;
    hash += left;
    for (; left >= sizeof word; left -= sizeof word, text += sizeof word) {
        memcpy(&word, text, sizeof word);
        hash = (hash ^ word) * UINT64_C(0x9e3779b97f4a7c15);
        hash ^= hash >> 29;
    }
    for (word = 0; left; left--)
        word = word << 8 | (uint8_t)*text++;
    hash = (hash ^ word) * UINT64_C(0x9e3779b97f4a7c15);
    return hash ^ hash >> 29;
}

uint64_t text_hash(uint64_t hash, const char *text)
{
    return text_hash_bytes(hash, text, strlen(text));
}

int text_distance(const char *a, const char *b)
{
    int row[256], length = (int)min_i64((int64_t)strlen(b), COUNT_OF(row) - 1);
    for (int j = 0; j <= length; j++)
        row[j] = j;
    for (int i = 0; a[i]; i++) {
        int diagonal = row[0]++;
        for (int j = 1; j <= length; j++) {
            int changed = diagonal + (a[i] != b[j - 1]);
            diagonal = row[j];
            row[j] = (int)min_i64(changed, min_i64(row[j], row[j - 1]) + 1);
        }
    }
    return row[length];
}
