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
#define COMMON_NAME_AT 9
#define RULE_NOTHING 0
#define RULE_ADVANCE_ONE 0x41

#define STRETCH_BYTES (UINT64_C(2) << 20)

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

static size_t skip_number(struct elf_span record, size_t at)
{
    while (at < record.size && record.bytes[at] & 0x80)
        at++;
    return at + 1;
}

/* An entry or a common part, which both start with their length. Empty if it does not fit. */
static struct elf_span record_at(const struct elf_code *elf, uint64_t address)
{
    struct elf_span record = loaded_from(elf, address);
    if (record.size < 4 || elf_u32(record.bytes) > record.size - 4)
        return (struct elf_span){0};
    record.size = (size_t)elf_u32(record.bytes) + 4;
    return record;
}

/* The assembler may move an entry's first rules to the common part (CIE). There they follow a
 * name, three numbers, a counted block of extras, and the rules for a frame that is just called. */
static bool common_part_has_frame(const struct elf_code *elf, struct elf_span common)
{
    size_t at = COMMON_NAME_AT;
    while (at < common.size && common.bytes[at])
        at++;
    at = skip_number(common, skip_number(common, skip_number(common, at + 1)));
    if (at >= common.size)
        return false;
    at += 1 + (size_t)common.bytes[at] + (elf->machine == ELF_X86_64 ? 5 : 3);
    return at < common.size && common.bytes[at] != RULE_NOTHING;
}

static bool starts_in_frame(const struct elf_code *elf, struct elf_span entry, struct elf_span code)
{
    if (common_part_has_frame(elf, record_at(elf, entry.address + 4 - elf_u32(entry.bytes + 4))))
        return true;
    size_t at = ENTRY_EXTRAS_AT + 1 + (size_t)entry.bytes[ENTRY_EXTRAS_AT];
    /* A nop keeps an exception's landing place off the very start, and the rules follow it. */
    bool has_nop = elf->machine == ELF_X86_64 ? code.bytes[0] == 0x90
                                              : code.size >= 4 && elf_u32(code.bytes) == 0xd503201f;
    if (has_nop && at < entry.size && entry.bytes[at] == RULE_ADVANCE_ONE)
        at++;
    /* DW_CFA_nop and the forms of DW_CFA_advance_loc say nothing about the first instruction. */
    return at < entry.size && entry.bytes[at] >> 6 != 1 && entry.bytes[at] > 4;
}

static bool read_function(const struct elf_code *elf, size_t number, struct elf_function *function)
{
    uint64_t start = elf_function_start(elf, number);
    struct elf_span entry =
        record_at(elf, elf->index.address + elf_distance(index_row(elf, number) + 4));
    /* The start that both give also shows that the entry's numbers have the usual encoding. */
    if (entry.size <= ENTRY_EXTRAS_AT ||
        entry.address + ENTRY_START_AT + elf_distance(entry.bytes + ENTRY_START_AT) != start)
        return false;
    struct elf_span code = elf_span_from(elf->text, start);
    size_t size = elf_u32(entry.bytes + ENTRY_CODE_SIZE_AT);
    if (size == 0 || size > code.size)
        return false;
    function->code = (struct elf_span){code.bytes, start, size};
    function->is_cold_part = starts_in_frame(elf, entry, function->code);
    return true;
}

size_t elf_function_before(const struct elf_code *elf, uint64_t address)
{
    size_t low = 0, high = elf->function_count;
    while (high - low > 1) {
        size_t middle = low + (high - low) / 2;
        if (elf_function_start(elf, middle) <= address)
            low = middle;
        else
            high = middle;
    }
    return low;
}

bool elf_function_at(const struct elf_code *elf, uint64_t address, struct elf_function *function)
{
    return read_function(elf, elf_function_before(elf, address), function) &&
           elf_span_holds(function->code, address);
}

void elf_code_pass(const struct elf_code *elf, uint64_t offset, uint64_t *stretch)
{
    if (!elf->pager || offset / STRETCH_BYTES + 1 == *stretch)
        return;
    *stretch = offset / STRETCH_BYTES + 1;
    elf->pager->let_go(elf->pager->context);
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
