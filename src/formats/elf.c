#include "formats/elf.h"

#include <string.h>

#define CLASS_AT 4
#define BYTE_ORDER_AT 5
#define MACHINE_AT 18
#define SEGMENT_IS_LOADER 3 /* PT_INTERP */

/* Sizes, and the offsets of fields, in the file's header and in a program header. */
struct layout {
    size_t word, header_size, table_at, entry_size_at, entry_count_at;
    size_t entry_size, offset_at, file_size_at;
};

static const struct layout layout_32 = {4, 52, 28, 42, 44, 32, 4, 16};
static const struct layout layout_64 = {8, 64, 32, 54, 56, 56, 8, 32};

static uint64_t number_at(const uint8_t *bytes, size_t size, bool big_endian)
{
    uint64_t number = 0;
    for (size_t i = 0; i < size; i++)
        number = number << 8 | bytes[big_endian ? i : size - 1 - i];
    return number;
}

static bool is_one_or_two(uint8_t byte)
{
    return byte == 1 || byte == 2;
}

bool elf_summarise(const uint8_t *bytes, size_t size, struct elf_summary *summary)
{
    if (size < layout_32.header_size || memcmp(bytes, "\177ELF", 4) != 0 ||
        !is_one_or_two(bytes[CLASS_AT]) || !is_one_or_two(bytes[BYTE_ORDER_AT]))
        return false;
    bool big = bytes[BYTE_ORDER_AT] == 2;
    *summary = (struct elf_summary){
        .is_64_bit = bytes[CLASS_AT] == 2,
        .is_big_endian = big,
        .machine = (uint16_t)number_at(bytes + MACHINE_AT, 2, big),
    };
    const struct layout *layout = summary->is_64_bit ? &layout_64 : &layout_32;
    if (size < layout->header_size)
        return false;

    uint64_t table = number_at(bytes + layout->table_at, layout->word, big);
    uint64_t entry_size = number_at(bytes + layout->entry_size_at, 2, big);
    uint64_t count = number_at(bytes + layout->entry_count_at, 2, big);
    if (entry_size < layout->entry_size || table > size || count * entry_size > size - table)
        return true;

    summary->linking = ELF_STATIC;
    for (uint64_t i = 0; i < count && summary->linking == ELF_STATIC; i++) {
        const uint8_t *entry = bytes + table + i * entry_size;
        if (number_at(entry, 4, big) == SEGMENT_IS_LOADER) {
            summary->linking = ELF_DYNAMIC;
            summary->loader_offset = number_at(entry + layout->offset_at, layout->word, big);
            summary->loader_size = number_at(entry + layout->file_size_at, layout->word, big);
        }
    }
    return true;
}

bool elf_same_architecture(const struct elf_summary *a, const struct elf_summary *b)
{
    return a->is_64_bit == b->is_64_bit && a->is_big_endian == b->is_big_endian &&
           a->machine == b->machine;
}
