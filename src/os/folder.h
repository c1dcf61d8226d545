/* What a folder holds. */
#pragma once

#include "base/common.h"

/* Visits each entry's name, in no order. False if `path` is no folder that can be read. */
bool os_folder_each(const char *path, void (*visit)(void *context, const char *name),
                    void *context);
