#include "formats/pe.h"

#include <string.h>

/* Offsets and values from Microsoft's "PE Format". */
enum {
    DOS_MAGIC = 0x5A4D,
    DOS_HEADERS_PLACE = 0x3C,
    HEADERS_MAGIC = 0x4550,
    HEADERS_OPTIONAL = 24,
    OPTIONAL_MAGIC_64 = 0x20B,
    OPTIONAL_DIRECTORY_COUNT = 108,
    OPTIONAL_EXPORTS = 112,
    OPTIONAL_IMPORTS = 120,
    EXPORTS_FUNCTION_COUNT = 20,
    EXPORTS_NAME_COUNT = 24,
    EXPORTS_FUNCTIONS = 28,
    EXPORTS_NAMES = 32,
    EXPORTS_ORDINALS = 36,
    LIBRARY_NAMES = 0,
    LIBRARY_SLOTS = 16,
    LIBRARY_SIZE = 20,
    SLOT_SIZE = 8,
    HINT_SIZE = 2,
};

/* 0 past the end, which also ends every table. */
static uint64_t number_at(const struct pe_image *image, uint64_t place, size_t size)
{
    uint64_t value = 0;
    if (place > image->size || size > image->size - place)
        return 0;
    while (size--)
        value = value << 8 | image->bytes[place + size];
    return value;
}

static uint32_t word_at(const struct pe_image *image, uint64_t place)
{
    return (uint32_t)number_at(image, place, sizeof(uint32_t));
}

static int compare_name(const struct pe_image *image, uint64_t place, const char *name)
{
    if (place >= image->size)
        return 1;
    size_t left = image->size - place;
    int order = strncmp((const char *)image->bytes + place, name, left);
    return order == 0 && strlen(name) >= left ? -1 : order;
}

bool pe_open(struct pe_image *image, const void *bytes, size_t size)
{
    *image = (struct pe_image){.bytes = bytes, .size = size < UINT32_MAX ? size : UINT32_MAX};
    if (number_at(image, 0, 2) != DOS_MAGIC)
        return false;
    uint64_t headers = word_at(image, DOS_HEADERS_PLACE), optional = headers + HEADERS_OPTIONAL;
    if (word_at(image, headers) != HEADERS_MAGIC ||
        number_at(image, optional, 2) != OPTIONAL_MAGIC_64)
        return false;
    uint32_t directories = word_at(image, optional + OPTIONAL_DIRECTORY_COUNT);
    if (directories > 0) {
        image->exports = word_at(image, optional + OPTIONAL_EXPORTS);
        image->exports_size = word_at(image, optional + OPTIONAL_EXPORTS + 4);
    }
    if (directories > 1)
        image->imports = word_at(image, optional + OPTIONAL_IMPORTS);
    return true;
}

static uint32_t export_of_name(const struct pe_image *image, uint64_t index)
{
    uint64_t table = image->exports;
    uint64_t ordinal = number_at(image, word_at(image, table + EXPORTS_ORDINALS) + 2 * index, 2);
    if (ordinal >= word_at(image, table + EXPORTS_FUNCTION_COUNT))
        return 0;
    uint32_t place = word_at(image, word_at(image, table + EXPORTS_FUNCTIONS) + 4 * ordinal);
    bool is_forwarded = place >= image->exports && place - image->exports < image->exports_size;
    return is_forwarded || place >= image->size ? 0 : place;
}

uint32_t pe_export(const struct pe_image *image, const char *name)
{
    uint64_t table = image->exports;
    if (!table)
        return 0;
    uint64_t names = word_at(image, table + EXPORTS_NAMES);
    uint64_t low = 0, high = word_at(image, table + EXPORTS_NAME_COUNT);
    while (low < high) {
        uint64_t middle = (low + high) / 2;
        int order = compare_name(image, word_at(image, names + 4 * middle), name);
        if (order == 0)
            return export_of_name(image, middle);
        if (order < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return 0;
}

/* Starts as zeros. */
struct import_walk {
    uint64_t library, index, steps;
    uint32_t slot;
    uint64_t name_entry; /* 0 if the image keeps no names */
};

static bool next_import(const struct pe_image *image, struct import_walk *walk)
{
    /* Libraries of a damaged image may share their slots, and must not take quadratic time. */
    while (image->imports && walk->steps++ < image->size / SLOT_SIZE) {
        uint64_t library = image->imports + walk->library * LIBRARY_SIZE;
        uint64_t slots = word_at(image, library + LIBRARY_SLOTS);
        uint64_t names = word_at(image, library + LIBRARY_NAMES);
        uint64_t offset = walk->index++ * SLOT_SIZE;
        if (!slots)
            return false;
        if (slots % SLOT_SIZE == 0 && number_at(image, slots + offset, SLOT_SIZE)) {
            walk->slot = (uint32_t)(slots + offset);
            walk->name_entry = names ? names + offset : 0;
            return true;
        }
        walk->library++;
        walk->index = 0;
    }
    return false;
}

uint32_t pe_import_slot(const struct pe_image *image, const char *name)
{
    for (struct import_walk walk = {0}; next_import(image, &walk);) {
        /* An import by number has its top bit set, and so lies outside the image. */
        uint64_t hint = walk.name_entry ? number_at(image, walk.name_entry, SLOT_SIZE) : 0;
        if (hint && hint < image->size && compare_name(image, hint + HINT_SIZE, name) == 0)
            return walk.slot;
    }
    return 0;
}

void pe_visit_import_slots(const struct pe_image *image,
                           void (*visit)(void *context, uint32_t slot), void *context)
{
    for (struct import_walk walk = {0}; next_import(image, &walk);)
        visit(context, walk.slot);
}

uint32_t pe_version_in_resources(const uint8_t *resources, size_t size)
{
    /* VS_FIXEDFILEINFO begins with its signature and its own version. */
    static const uint8_t start[] = {0xBD, 0x04, 0xEF, 0xFE, 0, 0, 1, 0};
    uint32_t version = 0;
    for (size_t at = 0; !version && at + sizeof start + sizeof version <= size; at += 4)
        if (memcmp(resources + at, start, sizeof start) == 0)
            memcpy(&version, resources + at + sizeof start, sizeof version);
    return version;
}
