/* Bytes that nobody can guess. */
#pragma once

#include "base/error.h"

/* Up to 256 of them. */
bool os_random(void *bytes, size_t size, struct error *error);
