/* How long a machine instruction is, and where control goes after it. */
#pragma once

#include "formats/elf_code.h"

enum instruction_kind {
    INSTRUCTION_PLAIN,   /* calls too */
    INSTRUCTION_LANDING, /* endbr64, bti or pac: it may come before a function's real start */
    INSTRUCTION_SUM,     /* of two registers, as when a jump table's entry is added to its base */
    INSTRUCTION_BRANCH,  /* to `target`, always or on a condition */
    INSTRUCTION_COMPUTED_JUMP,
    INSTRUCTION_RETURN,
};

struct instruction {
    enum instruction_kind kind;
    size_t size;
    uint64_t target;
};

/* Decodes the instruction at the start of `code`. False if there is no whole, valid one. */
typedef bool instruction_decoder(struct elf_span code, struct instruction *instruction);

bool arm64_decode(struct elf_span code, struct instruction *instruction);

/* An address is formed by `adrp`, which gives its page, and a later `add`. If `code` starts with
 * such a pair, with at most `reach` instructions from the one to the other, this gives it. */
bool arm64_formed_address(struct elf_span code, size_t reach, uint64_t *address);

/* Linux only. Loads Zydis on first use, from any thread. NULL, with the reason, without it. */
instruction_decoder *x86_decoder(struct error *error);
