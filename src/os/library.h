/* A driver's library, loaded when it is needed. It is never unloaded: it may have left threads. */
#pragma once

#include "base/error.h"

struct os_library;

/* `name` is a bare file name. Windows looks only in the system folder, or in DIR\System32 where
 * INFERSPY_SYSROOT=DIR is a full path. NULL with the cause. */
struct os_library *os_library_load(const char *name, struct error *error);

/* The same for a file that the user chose. Its own folder is searched for what it needs. */
struct os_library *os_library_load_file(const char *path, struct error *error);

/* Cast it to its real type. */
typedef void (*os_function)(void);

/* NULL if the library has none of this name. */
os_function os_library_function(struct os_library *library, const char *name);
