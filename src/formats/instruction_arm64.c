/* Every A64 instruction has four bytes, so only the few forms that matter are told apart. */
#include "formats/instruction.h"

#define WIDTH 4

static const struct form {
    uint32_t mask, bits;
    enum instruction_kind kind;
    int distance_at, distance_bits;
} forms[] = {
    {0xfc000000, 0x14000000, INSTRUCTION_BRANCH, 0, 26},       /* b */
    {0xff000000, 0x54000000, INSTRUCTION_BRANCH, 5, 19},       /* b.cond, bc.cond */
    {0x7e000000, 0x34000000, INSTRUCTION_BRANCH, 5, 19},       /* cbz, cbnz */
    {0x7e000000, 0x36000000, INSTRUCTION_BRANCH, 5, 14},       /* tbz, tbnz */
    {0xffff0000, 0xd65f0000, INSTRUCTION_RETURN, 0, 0},        /* ret, retaa, retab */
    {0xfeff0000, 0xd61f0000, INSTRUCTION_COMPUTED_JUMP, 0, 0}, /* br, braa, brab */
    {0xff000000, 0x8b000000, INSTRUCTION_SUM, 0, 0},           /* add */
    {0xffffff3f, 0xd503241f, INSTRUCTION_LANDING, 0, 0},       /* bti */
    {0xffffffbf, 0xd503233f, INSTRUCTION_LANDING, 0, 0},       /* paciasp, pacibsp */
};

static uint64_t sign_extend(uint64_t value, int bits)
{
    uint64_t sign = UINT64_C(1) << (bits - 1);
    return ((value & (2 * sign - 1)) ^ sign) - sign;
}

bool arm64_decode(struct elf_span code, struct instruction *instruction)
{
    if (code.size < WIDTH || code.address % WIDTH != 0)
        return false;
    uint32_t word = elf_u32(code.bytes);
    *instruction = (struct instruction){.kind = INSTRUCTION_PLAIN, .size = WIDTH};
    for (const struct form *form = forms; form < forms + COUNT_OF(forms); form++) {
        if ((word & form->mask) != form->bits)
            continue;
        instruction->kind = form->kind;
        if (form->distance_bits)
            instruction->target =
                code.address + WIDTH * sign_extend(word >> form->distance_at, form->distance_bits);
    }
    /* No instruction has these four bits clear, so this is data. */
    return (word & 0x1e000000) != 0;
}

static bool is_adrp(uint32_t word)
{
    return (word & 0x9f000000) == 0x90000000;
}

bool arm64_formed_address(struct elf_span code, size_t reach, uint64_t *address)
{
    if (code.size < WIDTH || !is_adrp(elf_u32(code.bytes)))
        return false;
    uint32_t adrp = elf_u32(code.bytes), holder = adrp & 31;
    uint64_t pages = sign_extend((adrp >> 5 & 0x7ffff) << 2 | (adrp >> 29 & 3), 21);
    for (size_t i = 1; i <= reach && i < code.size / WIDTH; i++) {
        uint32_t word = elf_u32(code.bytes + i * WIDTH);
        if ((word & 0xffc003e0) == (0x91000000 | holder << 5)) {
            *address = ((code.address >> 12) + pages) << 12 | (word >> 10 & 0xfff);
            return true;
        }
        bool is_load = (word & 0xffc00000) == 0xf9400000, leaves = word >> 26 == 5;
        if (leaves || ((is_adrp(word) || is_load) && (word & 31) == holder))
            break;
    }
    return false;
}
