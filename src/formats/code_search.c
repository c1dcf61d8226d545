/* There are tens of megabytes to go through while a program starts. So each search has a vector
 * test, which rules out nearly every block, before the exact one. */
#include "formats/code_search.h"

#include "formats/instruction.h"

#include <string.h>

typedef uint8_t byte_lanes __attribute__((vector_size(16)));
typedef uint32_t word_lanes __attribute__((vector_size(16)));
typedef uint64_t half_lanes __attribute__((vector_size(16)));

#define LANES sizeof(byte_lanes)
#define BLOCK (4 * LANES)
#define PAGE 4096
#define LEA_SIZE 6 /* without its prefix: the opcode, the operands' form and a distance */
#define ADRP_REACH 32

struct search {
    const struct elf_code *elf;
    struct literal *literals;
    size_t count;
    uint64_t lowest, highest; /* of the literals' addresses */
};

static inline byte_lanes lanes_at(const uint8_t *bytes)
{
    byte_lanes lanes;
    memcpy(&lanes, bytes, sizeof lanes);
    return lanes;
}

static inline bool any(byte_lanes lanes)
{
    return (((half_lanes)lanes)[0] | ((half_lanes)lanes)[1]) != 0;
}

/* The processor does not read ahead by itself across the pages of a mapped file. */
static inline void read_ahead(struct elf_span span, size_t at)
{
    if (at + PAGE < span.size)
        __builtin_prefetch(span.bytes + at + PAGE);
}

static void check_copies(struct elf_span span, size_t from, size_t to, struct literal *literal)
{
    size_t length = strlen(literal->text);
    for (size_t at = from; at < to && at + length <= span.size; at++) {
        if (span.bytes[at] != (uint8_t)literal->text[0] ||
            memcmp(span.bytes + at, literal->text, length) != 0)
            continue;
        if (literal->copy_count < LITERAL_COPIES_MAX)
            literal->copies[literal->copy_count++] = span.address + at;
        else
            literal->is_too_common = true;
    }
}

static void find_copies(struct elf_span span, struct literal *literal)
{
    size_t last = strlen(literal->text) - 1, at = 0;
    uint8_t head = (uint8_t)literal->text[0], tail = (uint8_t)literal->text[last];
    for (; at + BLOCK + last <= span.size; at += BLOCK) {
        read_ahead(span, at);
        byte_lanes hits = {0};
#pragma GCC unroll 4
        for (size_t i = 0; i < BLOCK; i += LANES) {
            const uint8_t *bytes = span.bytes + at + i;
            hits |= (byte_lanes)((lanes_at(bytes) == head) & (lanes_at(bytes + last) == tail));
        }
        if (any(hits))
            check_copies(span, at, at + BLOCK, literal);
    }
    check_copies(span, at, span.size, literal);
}

static void note_use(const struct search *search, uint64_t use, uint64_t address)
{
    if (address < search->lowest || address > search->highest)
        return;
    for (size_t i = 0; i < search->count; i++) {
        struct literal *literal = &search->literals[i];
        for (size_t copy = 0; copy < literal->copy_count; copy++) {
            if (literal->copies[copy] != address)
                continue;
            if (literal->use_count < LITERAL_USES_MAX)
                literal->uses[literal->use_count++] = use;
            else
                literal->is_too_common = true;
        }
    }
}

/* lea register, [rip + distance] */
static bool lea_address(struct elf_span code, size_t at, uint64_t *address)
{
    const uint8_t *bytes = code.bytes + at;
    if (at + LEA_SIZE > code.size || bytes[0] != 0x8d || (bytes[1] & 0xc7) != 5)
        return false;
    *address = code.address + at + LEA_SIZE + elf_distance(bytes + 2);
    return true;
}

static void check_lea(const struct search *search, struct elf_span text, size_t at)
{
    uint64_t address;
    if (lea_address(text, at, &address))
        note_use(search, text.address + at, address);
}

static inline byte_lanes likely_leas(const uint8_t *bytes, uint8_t least, uint8_t spread)
{
    return (byte_lanes)((lanes_at(bytes) == 0x8d) & ((lanes_at(bytes + 1) & 0xc7) == 5) &
                        (lanes_at(bytes + 4) - least <= spread));
}

static void find_x86_uses(const struct search *search, struct elf_span text)
{
    /* From within one page, the third byte of the distance to a literal has a narrow range. */
    uint64_t range = ((search->highest - search->lowest + PAGE) >> 16) + 1;
    uint8_t spread = range > UINT8_MAX ? UINT8_MAX : (uint8_t)range;
    size_t at = 0;
    for (uint64_t stretch = 0; at + PAGE + LEA_SIZE <= text.size;) {
        elf_code_pass(search->elf, at, &stretch);
        size_t end = at + PAGE;
        uint8_t least = (uint8_t)((search->lowest - (text.address + end + LEA_SIZE)) >> 16);
        for (; at < end; at += BLOCK) {
            read_ahead(text, at);
            byte_lanes hits = {0};
#pragma GCC unroll 4
            for (size_t i = 0; i < BLOCK; i += LANES)
                hits |= likely_leas(text.bytes + at + i, least, spread);
            if (!any(hits))
                continue;
            for (size_t lane = 0; lane < LANES; lane++)
                for (size_t i = lane; hits[lane] && i < BLOCK; i += LANES)
                    check_lea(search, text, at + i);
        }
    }
    for (; at + LEA_SIZE <= text.size; at++)
        check_lea(search, text, at);
}

static void check_adrp(const struct search *search, struct elf_span text, size_t at)
{
    uint64_t use = text.address + at, address;
    if (arm64_formed_address(elf_span_from(text, use), ADRP_REACH, &address))
        note_use(search, use, address);
}

static void find_arm64_uses(const struct search *search, struct elf_span text)
{
    /* The upper part of an adrp's distance counts fours of pages. */
    uint32_t spread = (uint32_t)((search->highest - search->lowest) >> 14) + 2;
    size_t at = 0;
    for (uint64_t stretch = 0; at + BLOCK <= text.size; at += BLOCK) {
        if (at % PAGE == 0)
            elf_code_pass(search->elf, at, &stretch);
        uint64_t pages = (search->lowest >> 12) - ((text.address + at + BLOCK) >> 12);
        uint32_t least = (uint32_t)(pages >> 2);
        read_ahead(text, at);
        word_lanes hits = {0};
#pragma GCC unroll 4
        for (size_t i = 0; i < BLOCK; i += LANES) {
            word_lanes words = (word_lanes)lanes_at(text.bytes + at + i);
            hits |= (word_lanes)(((words & 0x9f000000) == 0x90000000) &
                                 ((((words >> 5) - least) & 0x7ffff) <= spread));
        }
        if (!any((byte_lanes)hits))
            continue;
        for (size_t lane = 0; lane < LANES / 4; lane++)
            for (size_t i = 4 * lane; hits[lane] && i < BLOCK; i += LANES)
                check_adrp(search, text, at + i);
    }
    for (; at < text.size; at += 4)
        check_adrp(search, text, at);
}

void code_search(const struct elf_code *elf, struct literal *literals, size_t count)
{
    struct search search = {elf, literals, count, UINT64_MAX, 0};
    for (size_t i = 0; i < count; i++) {
        find_copies(elf->constants, &literals[i]);
        if (literals[0].copy_count == 0)
            return;
        for (size_t copy = 0; copy < literals[i].copy_count; copy++) {
            uint64_t address = literals[i].copies[copy];
            search.lowest = address < search.lowest ? address : search.lowest;
            search.highest = address > search.highest ? address : search.highest;
        }
    }
    if (elf->machine == ELF_X86_64)
        find_x86_uses(&search, elf->text);
    else
        find_arm64_uses(&search, elf->text);
}

bool code_uses_text(const struct elf_code *elf, struct elf_span code, const char *text)
{
    bool is_x86 = elf->machine == ELF_X86_64;
    size_t size = strlen(text) + 1;
    for (size_t at = 0; at < code.size; at += is_x86 ? 1 : 4) {
        uint64_t address;
        if (is_x86 ? !lea_address(code, at, &address)
                   : !arm64_formed_address(elf_span_from(code, code.address + at), ADRP_REACH,
                                           &address))
            continue;
        struct elf_span literal = elf_span_from(elf->constants, address);
        if (literal.bytes && literal.size >= size && memcmp(literal.bytes, text, size) == 0)
            return true;
    }
    return false;
}

bool code_returns_address(const struct elf_code *elf, uint64_t function, uint64_t *address)
{
    bool is_x86 = elf->machine == ELF_X86_64;
    const char *landing = is_x86 ? "\xf3\x0f\x1e\xfa" : "\x5f\x24\x03\xd5"; /* endbr64, bti c */
    struct elf_span code = elf_span_from(elf->text, function);
    if (code.size >= 4 && memcmp(code.bytes, landing, 4) == 0)
        code = elf_span_from(code, function + 4);
    if (!is_x86) /* adrp x0; add x0; ret */
        return code.size >= 12 && elf_u32(code.bytes + 8) == 0xd65f03c0 &&
               (code.bytes[4] & 31) == 0 && arm64_formed_address(code, 1, address);
    if (code.size < 8 || memcmp(code.bytes, "\x48\x8d\x05", 3) != 0 || code.bytes[7] != 0xc3)
        return false; /* not: lea rax; ret */
    *address = code.address + 7 + elf_distance(code.bytes + 3);
    return true;
}
