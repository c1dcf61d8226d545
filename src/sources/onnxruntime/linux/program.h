/* Judges whether a program can take the hook. */
#pragma once

#include "sources/onnxruntime/port.h"

/* Fills in `obstacle` if the program cannot. Returns false if preloading would also disturb it;
 * otherwise preloading is still of use, for the programs that it starts. */
bool program_tolerates_hook(const char *program, const char *hook, struct obstacle *obstacle);
