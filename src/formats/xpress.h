/* Plain LZ77 XPRESS, as [MS-XCA] section 2.4 specifies it. */
#pragma once

#include "base/common.h"

/* Unpacks until the input ends or is invalid, or `out` is full. Returns the bytes written. */
size_t xpress_unpack(const uint8_t *packed, size_t packed_size, uint8_t *out, size_t capacity);
