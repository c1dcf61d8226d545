/* Finds where to probe a stripped ONNX Runtime build, from the bytes of its ELF file. */
#pragma once

#include "formats/elf_code.h"

#define SITE_EXITS_MAX 32

enum site_machine {
    SITE_X86_64,
    SITE_ARM64,
};

enum ort_function {
    ORT_CONSTRUCT,  /* the constructors' common part, which starts the session's pools */
    ORT_INITIALIZE, /* InferenceSession::Initialize */
    ORT_RUN,        /* InferenceSession::Run */
    ORT_DESTROY,    /* the destructor; optional, with no entry where it was not found */
    ORT_FUNCTIONS,
};

/* Offsets into the file, as a uprobe takes them. The entry is past any endbr64, bti or pac, where
 * the arguments and the stack pointer are still the caller's. The destructor has no exits.
 *
 * Run and Initialize return a Status through a hidden pointer. It is one word, 0 for success, to be
 * read at an exit. On x86-64 the pointer is in rdi at the entry and in rax at an exit, and the
 * session is in rsi. On arm64 it is in x8 at the entry only, and the session is in x0.
 *
 * Plain, bound and async runs each pass through Run once. While a provider captures a GPU graph,
 * Run calls itself. A function that an exception leaves passes no exit. */
struct function_sites {
    uint64_t entry;
    uint64_t exits[SITE_EXITS_MAX]; /* each return, where the stack pointer is as at the entry */
    size_t exit_count;
    int session_argument; /* which integer argument register holds the session, from 0 */
};

struct ort_sites {
    enum site_machine machine;
    struct function_sites functions[ORT_FUNCTIONS];
    char version[32]; /* or "" */
};

/* False, with the reason, unless each function that is not optional is found exactly once.
 * `pager` may be NULL. Linux only. */
bool ort_sites_find(const uint8_t *file, size_t size, const struct elf_pager *pager,
                    struct ort_sites *sites, struct error *error);
