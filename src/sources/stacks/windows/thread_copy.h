/* Copies a running thread's registers and stack. It is suspended for that, and for nothing else. */
#pragma once

#include "sources/stacks/windows/symbols.h"

/* False if it cannot be read. The last error is then ERROR_ACCESS_DENIED only if it may not be. */
bool thread_copy_take(HANDLE process, int32_t tid, struct thread_copy *copy);
