#include "sources/uprobes/linux/quick_exit.h"

#include <string.h>

#include "formats/function_walk.h"

#define EPILOGUE_BYTES_MAX 48

static bool starts_with(struct elf_span code, const char *bytes, size_t size)
{
    return code.size >= size && memcmp(code.bytes, bytes, size) == 0;
}

/* `sub` or `xor` of %fs:0x28 into a register. */
static bool is_canary_check(struct elf_span code, const struct instruction *instruction)
{
    return instruction->size == 9 && code.bytes[0] == 0x64 &&
           (code.bytes[2] == 0x2b || code.bytes[2] == 0x33) && elf_u32(code.bytes + 5) == 0x28;
}

/* The address of the branch from which straight code leads to `exit`, or 0. That code must restore
 * the stack pointer from %rbp, which shows that %rbp is still the frame pointer. */
static uint64_t branch_before(instruction_decoder *decode, struct elf_span function, uint64_t exit)
{
    uint64_t branch = 0;
    bool follows_check = false, uses_frame = false;
    struct instruction instruction;
    for (uint64_t at = function.address; at < exit; at += instruction.size) {
        struct elf_span code = elf_span_from(function, at);
        if (!code.size || !decode(code, &instruction))
            return 0;
        if (instruction.kind != INSTRUCTION_PLAIN) {
            branch = follows_check && starts_with(code, "\x0f\x85", 2) ? at : 0; /* jne */
            uses_frame = false;
        }
        uses_frame |= starts_with(code, "\x48\x8d\x65", 3); /* lea N(%rbp),%rsp */
        follows_check = is_canary_check(code, &instruction);
    }
    return uses_frame && exit - branch <= EPILOGUE_BYTES_MAX ? branch : 0;
}

/* True unless it is sure that no branch, of the function or its cold parts, lands in (from, to]. */
static bool may_be_entered(const struct elf_code *elf, instruction_decoder *decode,
                           struct elf_span function, uint64_t from, uint64_t to)
{
    struct elf_span parts[WALK_PARTS_MAX] = {function};
    struct instruction instruction;
    for (size_t count = 1, i = 0; i < count; i++) {
        for (size_t at = 0; at < parts[i].size; at += instruction.size) {
            if (!decode(elf_span_from(parts[i], parts[i].address + at), &instruction))
                return true;
            if (instruction.kind != INSTRUCTION_BRANCH)
                continue;
            if (instruction.target > from && instruction.target <= to)
                return true;
            size_t holder = 0;
            while (holder < count && !elf_span_holds(parts[holder], instruction.target))
                holder++;
            if (holder < count)
                continue;
            struct elf_function other;
            if (count == WALK_PARTS_MAX || !elf_function_at(elf, instruction.target, &other))
                return true;
            parts[count++] = other.code;
        }
    }
    return false;
}

void quick_exits_find(const uint8_t *file, size_t size, const struct ort_sites *sites,
                      struct quick_exits *exits)
{
    *exits = (struct quick_exits){{0}};
    const struct function_sites *run = &sites->functions[ORT_RUN];
    instruction_decoder *decode = sites->machine == SITE_X86_64 ? x86_decoder(NULL) : NULL;
    struct elf_code elf;
    struct elf_function function;
    if (!decode || !elf_code_open(file, size, &elf, NULL))
        return;
    uint64_t to_address = elf.text.address - (uint64_t)(elf.text.bytes - file);
    /* push %rbp; mov %rsp,%rbp */
    if (!elf_function_at(&elf, run->entry + to_address, &function) ||
        !starts_with(elf_span_from(function.code, run->entry + to_address), "\x55\x48\x89\xe5", 4))
        return;
    for (size_t i = 0; i < run->exit_count; i++) {
        uint64_t exit = run->exits[i] + to_address;
        uint64_t branch = branch_before(decode, function.code, exit);
        if (branch && !may_be_entered(&elf, decode, function.code, branch, exit))
            exits->branches[i] = branch - to_address;
    }
}
