/* Decodes a whole function, with the cold parts that the compiler has moved away from it. */
#pragma once

#include "formats/instruction.h"

#define WALK_PARTS_MAX 8
#define WALK_RETURNS_MAX 32
#define WALK_PART_BYTES_MAX (1 << 20)

struct function_walk {
    uint64_t entry; /* the first instruction that does any work */
    uint64_t returns[WALK_RETURNS_MAX];
    size_t return_count;
    bool has_tail_call; /* so it can end without passing any of its returns */
};

/* False, with the reason, unless the instructions fill each part exactly and each branch lands on
 * one of them. `function` must not be a cold part. */
bool function_walk(const struct elf_code *elf, instruction_decoder *decode,
                   struct elf_span function, struct function_walk *walk, struct error *error);

/* The one function into which a cold part jumps back. False if there is none, or several. */
bool function_owning(const struct elf_code *elf, instruction_decoder *decode,
                     struct elf_span cold_part, struct elf_function *owner);
