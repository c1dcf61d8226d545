/* Finds string literals in an ELF file, and the code that takes their addresses. */
#pragma once

#include "formats/elf_code.h"

#define LITERAL_COPIES_MAX 4
#define LITERAL_USES_MAX 64

struct literal {
    const char *text; /* how it starts: two characters or more */
    uint64_t copies[LITERAL_COPIES_MAX];
    size_t copy_count;
    uint64_t uses[LITERAL_USES_MAX];
    size_t use_count;
    bool is_too_common; /* not all were kept */
};

/* Fills in literals that have only their text set. The code is read once for them all, and not at
 * all unless the first is there. Code is matched by pattern, so a use may be a coincidence. */
void code_search(const struct elf_code *elf, struct literal *literals, size_t count);

/* Whether the code takes the address of a literal that is exactly this text. */
bool code_uses_text(const struct elf_code *elf, struct elf_span code, const char *text);

/* Whether the function at that address does nothing but return an address, and which. */
bool code_returns_address(const struct elf_code *elf, uint64_t function, uint64_t *address);
