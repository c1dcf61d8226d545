/* The parts of libdw and libelf that are used, loaded when stacks are first asked for. */
#pragma once

#include <elfutils/libdwfl.h>

#include "base/error.h"

#define LIBDW_FUNCTIONS(X)                                                                         \
    X(dwfl_begin)                                                                                  \
    X(dwfl_end)                                                                                    \
    X(dwfl_report_begin_add)                                                                       \
    X(dwfl_report_elf)                                                                             \
    X(dwfl_report_end)                                                                             \
    X(dwfl_attach_state)                                                                           \
    X(dwfl_getthread_frames)                                                                       \
    X(dwfl_thread_state_registers)                                                                 \
    X(dwfl_thread_state_register_pc)                                                               \
    X(dwfl_frame_pc)                                                                               \
    X(dwfl_module_build_id)                                                                        \
    X(dwfl_module_getelf)                                                                          \
    X(dwfl_module_getsymtab)                                                                       \
    X(dwfl_module_getsym_info)                                                                     \
    X(elf_rawfile)

struct libdw_api {
#define LIBDW_MEMBER(name) __typeof__(name) *(name);
    LIBDW_FUNCTIONS(LIBDW_MEMBER)
#undef LIBDW_MEMBER
};

/* Filled in once libdw_load() has succeeded. */
extern struct libdw_api libdw;

bool libdw_load(struct error *error);
/* Adds an open ELF file to `session`, `bias` above its linked addresses. The descriptor stays the
 * caller's. NULL if the file cannot be read. */
Dwfl_Module *libdw_add_file(Dwfl *session, const char *name, int descriptor, uint64_t bias);
