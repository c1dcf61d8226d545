#include "formats/elf_code.h"

#include "formats/elf.h"

#include <string.h>

#define HEADER_SIZE 64
#define SEGMENT_TABLE_AT 32
#define SEGMENT_COUNT_AT 56
#define SEGMENT_ENTRY_SIZE 56
#define SEGMENT_LOADED 1                /* PT_LOAD */
#define SEGMENT_UNWIND_INDEX 0x6474e550 /* PT_GNU_EH_FRAME */

/* The index has a version, three encodings, a pointer and a count. Then, for each function, come
 * the distances from the index to its code and to its unwind entry. */
#define INDEX_FORM "\x01\x1b\x03\x3b"
#define INDEX_COUNT_AT 8
#define INDEX_ROWS_AT 12
#define INDEX_ROW_SIZE 8

/* An unwind entry (FDE) has its length, its common part, the code's start and size, a counted
 * block of extras, and then the rules for finding the caller's frame. */
#define ENTRY_START_AT 8
#define ENTRY_CODE_SIZE_AT 12
#define ENTRY_EXTRAS_AT 16

static struct elf_span segment_holding(const struct elf_code *elf, uint64_t address)
{
    for (size_t i = 0; i < elf->segment_count; i++)
        if (elf_span_holds(elf->segments[i], address))
            return elf->segments[i];
    return (struct elf_span){0};
}

static struct elf_span loaded_from(const struct elf_code *elf, uint64_t address)
{
    return elf_span_from(segment_holding(elf, address), address);
}

static bool read_segments(struct elf_code *elf, size_t size, struct error *error)
{
    uint64_t table = elf_u64(elf->file + SEGMENT_TABLE_AT);
    size_t count = elf_u32(elf->file + SEGMENT_COUNT_AT) & 0xffff;
    if (table > size || count * SEGMENT_ENTRY_SIZE > size - table)
        return error_set(error, "the file is cut short: its program headers lie past its end");
    for (size_t i = 0; i < count; i++) {
        const uint8_t *entry = elf->file + table + i * SEGMENT_ENTRY_SIZE;
        uint32_t type = elf_u32(entry);
        if (type != SEGMENT_LOADED && type != SEGMENT_UNWIND_INDEX)
            continue;
        uint64_t offset = elf_u64(entry + 8), length = elf_u64(entry + 32);
        if (offset > size || length > size - offset)
            return error_set(error, "the file is cut short: a segment lies past its end");
        struct elf_span span = {elf->file + offset, elf_u64(entry + 16), length};
        if (type == SEGMENT_UNWIND_INDEX)
            elf->index = span;
        else if (elf->segment_count < COUNT_OF(elf->segments))
            elf->segments[elf->segment_count++] = span;
        else
            return error_set(error, "the file has over %zu segments", COUNT_OF(elf->segments));
    }
    return true;
}

static const uint8_t *index_row(const struct elf_code *elf, size_t number)
{
    return elf->index.bytes + INDEX_ROWS_AT + number * INDEX_ROW_SIZE;
}

uint64_t elf_function_start(const struct elf_code *elf, size_t number)
{
    return elf->index.address + elf_distance(index_row(elf, number));
}

/* DW_CFA_nop and the forms of DW_CFA_advance_loc say nothing about the first instruction. */
static bool changes_frame(uint8_t rule)
{
    return rule >> 6 != 1 && rule > 4;
}

static bool read_function(const struct elf_code *elf, size_t number, struct elf_function *function)
{
    uint64_t start = elf_function_start(elf, number);
    struct elf_span entry =
        loaded_from(elf, elf->index.address + elf_distance(index_row(elf, number) + 4));
    if (entry.size <= ENTRY_EXTRAS_AT)
        return false;
    uint64_t length = (uint64_t)elf_u32(entry.bytes) + 4;
    /* The start that both give also shows that the entry's numbers have the usual encoding. */
    if (length > entry.size ||
        entry.address + ENTRY_START_AT + elf_distance(entry.bytes + ENTRY_START_AT) != start)
        return false;
    struct elf_span code = elf_span_from(elf->text, start);
    size_t size = elf_u32(entry.bytes + ENTRY_CODE_SIZE_AT);
    if (size == 0 || size > code.size)
        return false;
    size_t rules_at = ENTRY_EXTRAS_AT + 1 + (size_t)entry.bytes[ENTRY_EXTRAS_AT];
    function->code = (struct elf_span){code.bytes, start, size};
    function->is_cold_part = rules_at < length && changes_frame(entry.bytes[rules_at]);
    return true;
}

bool elf_function_at(const struct elf_code *elf, uint64_t address, struct elf_function *function)
{
    size_t low = 0, high = elf->function_count;
    while (high - low > 1) {
        size_t middle = low + (high - low) / 2;
        if (elf_function_start(elf, middle) <= address)
            low = middle;
        else
            high = middle;
    }
    return read_function(elf, low, function) && elf_span_holds(function->code, address);
}

/* Linkers put the constants before the unwind index, in its segment, which may hold the code. */
static bool find_text_and_constants(struct elf_code *elf)
{
    struct elf_function last;
    elf->text = loaded_from(elf, elf_function_start(elf, 0));
    if (!read_function(elf, elf->function_count - 1, &last))
        return false;
    uint64_t end = last.code.address + last.code.size;
    elf->text.size = end - elf->text.address;

    struct elf_span segment = segment_holding(elf, elf->index.address);
    if (elf_span_holds(segment, end) && end <= elf->index.address)
        segment = elf_span_from(segment, end);
    if (segment.size == 0)
        return false;
    segment.size = elf->index.address - segment.address;
    elf->constants = segment;
    return true;
}

bool elf_code_open(const uint8_t *file, size_t size, struct elf_code *elf, struct error *error)
{
    struct elf_summary summary;
    if (size < HEADER_SIZE || !elf_summarise(file, size, &summary))
        return error_set(error, "it is not an ELF file");
    if (!summary.is_64_bit || summary.is_big_endian ||
        (summary.machine != ELF_X86_64 && summary.machine != ELF_ARM64))
        return error_set(error, "it is built for neither x86-64 nor arm64");
    *elf = (struct elf_code){.file = file, .machine = summary.machine};
    if (!read_segments(elf, size, error))
        return false;
    if (elf->index.size < INDEX_ROWS_AT || memcmp(elf->index.bytes, INDEX_FORM, 4) != 0)
        return error_set(error, "it has no unwind index (.eh_frame_hdr) of the usual form");
    elf->function_count = elf_u32(elf->index.bytes + INDEX_COUNT_AT);
    if (elf->function_count == 0 ||
        elf->function_count > (elf->index.size - INDEX_ROWS_AT) / INDEX_ROW_SIZE ||
        !find_text_and_constants(elf))
        return error_set(error, "its unwind index (.eh_frame_hdr) is damaged");
    return true;
}
