/* The code and the functions of a 64-bit ELF file, known without symbols or section headers. */
#pragma once

#include "base/error.h"

#define ELF_X86_64 62
#define ELF_ARM64 183

/* A stretch of the file, and the address at which it is linked. */
struct elf_span {
    const uint8_t *bytes;
    uint64_t address;
    size_t size;
};

/* Told every few megabytes of a long search, so that a mapped file need not be resident whole. */
struct elf_pager {
    void (*let_go)(void *context);
    void *context;
};

/* It points into the file's bytes, and owns nothing. */
struct elf_code {
    const uint8_t *file;
    uint16_t machine;
    struct elf_span text;      /* from the first function to the end of the last */
    struct elf_span constants; /* where the string literals are */
    struct elf_span segments[16];
    size_t segment_count;
    struct elf_span index; /* .eh_frame_hdr */
    size_t function_count;
    const struct elf_pager *pager; /* or NULL */
};

/* What one unwind entry covers. */
struct elf_function {
    struct elf_span code;
    bool is_cold_part; /* it starts in a frame that other code has set up, so it is never called */
};

bool elf_code_open(const uint8_t *file, size_t size, struct elf_code *elf, struct error *error);

/* In order of address. `number` is below function_count. */
uint64_t elf_function_start(const struct elf_code *elf, size_t number);
/* The number of the last function that starts at or before the address; 0 if none does. */
size_t elf_function_before(const struct elf_code *elf, uint64_t address);

/* False if no sound unwind entry covers the address. */
bool elf_function_at(const struct elf_code *elf, uint64_t address, struct elf_function *function);

/* A search has come to `offset`. `stretch` is its own, and starts at 0. */
void elf_code_pass(const struct elf_code *elf, uint64_t offset, uint64_t *stretch);

static inline bool elf_span_holds(struct elf_span span, uint64_t address)
{
    return address - span.address < span.size;
}

/* The rest of the span from that address on: empty if it is outside. */
static inline struct elf_span elf_span_from(struct elf_span span, uint64_t address)
{
    if (!elf_span_holds(span, address))
        return (struct elf_span){0};
    size_t skipped = address - span.address;
    return (struct elf_span){span.bytes + skipped, address, span.size - skipped};
}

static inline uint32_t elf_u32(const uint8_t *bytes)
{
    return bytes[0] | bytes[1] << 8 | bytes[2] << 16 | (uint32_t)bytes[3] << 24;
}

static inline uint64_t elf_u64(const uint8_t *bytes)
{
    return elf_u32(bytes) | (uint64_t)elf_u32(bytes + 4) << 32;
}

/* A signed 32-bit distance, ready to be added to an address. */
static inline uint64_t elf_distance(const uint8_t *bytes)
{
    return (uint64_t)(int64_t)(int32_t)elf_u32(bytes);
}
