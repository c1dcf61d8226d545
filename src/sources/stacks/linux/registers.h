/* The user registers that unwinding needs, in the order in which perf gives them. */
#pragma once

#include "base/common.h"

#if defined(__x86_64__)
/* ax, bx, cx, dx, si, di, bp, sp and ip, then r8 to r15. */
#define REGISTERS_MASK UINT64_C(0xff01ff)
#define REGISTER_COUNT 17
#define REGISTER_FRAME 6
#define REGISTER_STACK 7
#define REGISTER_PC 8
/* Where each of DWARF's registers is among those. */
#define REGISTERS_IN_DWARF_ORDER 0, 3, 2, 1, 4, 5, 6, 7, 9, 10, 11, 12, 13, 14, 15, 16, 8
#define CODE_ADDRESS_MASK UINT64_MAX
#elif defined(__aarch64__)
/* x0 to x30, sp and pc. */
#define REGISTERS_MASK ((UINT64_C(1) << 33) - 1)
#define REGISTER_COUNT 33
#define REGISTER_FRAME 29
#define REGISTER_STACK 31
#define REGISTER_PC 32
#define REGISTERS_IN_DWARF_ORDER                                                                   \
    0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25,  \
        26, 27, 28, 29, 30, 31
/* A saved return address may be signed in its upper bits. */
#define CODE_ADDRESS_MASK ((UINT64_C(1) << 48) - 1)
#else
#define REGISTERS_MASK UINT64_C(0)
#define REGISTER_COUNT 1
#define REGISTER_FRAME 0
#define REGISTER_STACK 0
#define REGISTER_PC 0
#define REGISTERS_IN_DWARF_ORDER 0
#define CODE_ADDRESS_MASK UINT64_MAX
#endif

/* A thread at one moment. */
struct thread_capture {
    uint64_t registers[REGISTER_COUNT];
    const uint8_t *stack; /* from its stack pointer up */
    size_t stack_size;
};
