/* What the start of an ELF file says about how it is run. */
#pragma once

#include "base/common.h"

enum elf_linking {
    ELF_LINKING_UNKNOWN, /* the program headers lie outside the given bytes */
    ELF_STATIC,
    ELF_DYNAMIC,
};

struct elf_summary {
    bool is_64_bit, is_big_endian;
    uint16_t machine;
    enum elf_linking linking;
    uint64_t loader_offset, loader_size; /* where in a dynamic file its loader's path is */
};

/* False if the bytes do not start with an ELF header. */
bool elf_summarise(const uint8_t *bytes, size_t size, struct elf_summary *summary);

bool elf_same_architecture(const struct elf_summary *a, const struct elf_summary *b);
