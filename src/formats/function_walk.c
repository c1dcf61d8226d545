#include "formats/function_walk.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    STARTS_INSTRUCTION = 1,
    IS_BRANCHED_TO = 2
};

struct part {
    struct elf_span code;
    uint8_t *marks; /* one for each byte of code */
};

struct walker {
    const struct elf_code *elf;
    instruction_decoder *decode;
    struct part parts[WALK_PARTS_MAX];
    size_t part_count;
    struct function_walk *walk;
    struct error *error;
};

static bool add_part(struct walker *walker, struct elf_span code)
{
    if (walker->part_count == WALK_PARTS_MAX)
        return error_set(walker->error, "it has over %d parts", WALK_PARTS_MAX);
    if (code.size > WALK_PART_BYTES_MAX)
        return error_set(walker->error, "it has over %d bytes", WALK_PART_BYTES_MAX);
    uint8_t *marks = calloc(code.size, 1);
    if (!marks)
        return error_no_memory(walker->error);
    walker->parts[walker->part_count++] = (struct part){code, marks};
    return true;
}

static bool mark_target(struct walker *walker, uint64_t target)
{
    for (struct part *part = walker->parts; part < walker->parts + walker->part_count; part++) {
        if (elf_span_holds(part->code, target)) {
            part->marks[target - part->code.address] |= IS_BRANCHED_TO;
            return true;
        }
    }
    return false;
}

/* The stubs that lead to other libraries may have no unwind entry. Where they have one it looks
 * like a cold part's, and their computed jumps then count as tail calls. */
static bool follow_branch(struct walker *walker, uint64_t target)
{
    if (mark_target(walker, target))
        return true;
    struct elf_function other;
    if (!elf_function_at(walker->elf, target, &other) ||
        (!other.is_cold_part && other.code.address == target)) {
        walker->walk->has_tail_call = true;
        return true;
    }
    if (!other.is_cold_part)
        return error_set(walker->error, "it jumps into another function, at 0x%" PRIx64, target);
    return add_part(walker, other.code) && mark_target(walker, target);
}

static bool decode_part(struct walker *walker, struct part part)
{
    struct function_walk *walk = walker->walk;
    struct instruction instruction = {0};
    for (size_t at = 0; at < part.code.size; at += instruction.size) {
        uint64_t address = part.code.address + at;
        bool follows_sum = instruction.kind == INSTRUCTION_SUM;
        if (!walker->decode(elf_span_from(part.code, address), &instruction))
            return error_set(walker->error, "there is no whole instruction at 0x%" PRIx64, address);
        part.marks[at] |= STARTS_INSTRUCTION;
        if (instruction.kind == INSTRUCTION_LANDING && address == walk->entry)
            walk->entry += instruction.size;
        /* A jump table leads only to code that is decoded here anyway. */
        if (instruction.kind == INSTRUCTION_COMPUTED_JUMP && !follows_sum)
            walk->has_tail_call = true;
        if (instruction.kind == INSTRUCTION_BRANCH && !follow_branch(walker, instruction.target))
            return false;
        if (instruction.kind != INSTRUCTION_RETURN)
            continue;
        if (walk->return_count == WALK_RETURNS_MAX)
            return error_set(walker->error, "it has over %d returns", WALK_RETURNS_MAX);
        walk->returns[walk->return_count++] = address;
    }
    return true;
}

static bool check_branches(const struct walker *walker)
{
    for (size_t i = 0; i < walker->part_count; i++) {
        const struct part *part = &walker->parts[i];
        for (size_t at = 0; at < part->code.size; at++) {
            uint64_t address = part->code.address + at;
            if (part->marks[at] == IS_BRANCHED_TO)
                return error_set(walker->error,
                                 "a branch lands within an instruction, at 0x%" PRIx64, address);
            if (i == 0 && address <= walker->walk->entry && part->marks[at] & IS_BRANCHED_TO)
                return error_set(walker->error, "it loops back to its own entry");
        }
    }
    return true;
}

bool function_walk(const struct elf_code *elf, instruction_decoder *decode,
                   struct elf_span function, struct function_walk *walk, struct error *error)
{
    struct walker walker = {.elf = elf, .decode = decode, .walk = walk, .error = error};
    *walk = (struct function_walk){.entry = function.address};
    bool ok = add_part(&walker, function);
    for (size_t i = 0; ok && i < walker.part_count; i++)
        ok = decode_part(&walker, walker.parts[i]);
    ok = ok && check_branches(&walker);
    if (ok && !elf_span_holds(function, walk->entry))
        ok = error_set(error, "it is empty");
    for (size_t i = 0; i < walker.part_count; i++)
        free(walker.parts[i].marks);
    return ok;
}

bool function_owning(const struct elf_code *elf, instruction_decoder *decode,
                     struct elf_span cold_part, struct elf_function *owner)
{
    bool found = false;
    struct instruction instruction;
    if (cold_part.size > WALK_PART_BYTES_MAX)
        return false;
    for (size_t at = 0; at < cold_part.size; at += instruction.size) {
        if (!decode(elf_span_from(cold_part, cold_part.address + at), &instruction))
            return false;
        struct elf_function other;
        if (instruction.kind != INSTRUCTION_BRANCH ||
            !elf_function_at(elf, instruction.target, &other) || other.is_cold_part ||
            other.code.address == instruction.target)
            continue;
        if (found && other.code.address != owner->code.address)
            return false;
        *owner = other;
        found = true;
    }
    return found;
}
