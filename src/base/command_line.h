/* A Windows command line, as CommandLineToArgvW splits it. */
#pragma once

#include "base/common.h"

/* Where its last `count` arguments begin, with their quoting as it was typed. */
const char *command_line_tail(const char *line, size_t count);
