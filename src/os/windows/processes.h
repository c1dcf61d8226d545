/* Windows' own list of processes. */
#pragma once

#include "base/buffer.h"
#include "os/windows/windows.h"

/* Every process and thread of the machine, for formats/nt_system.h. It can take milliseconds. */
bool windows_list_processes(struct buffer *list);
