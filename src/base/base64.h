/* Bytes as text, in the padded standard alphabet of RFC 4648. */
#pragma once

#include "base/buffer.h"

void base64_add(struct buffer *out, const void *bytes, size_t size);
