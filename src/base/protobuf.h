/* Writes the fields of protocol buffers. A failure shows on the buffer. */
#pragma once

#include "base/buffer.h"

/* For uint32, uint64, bool and enum fields. */
void protobuf_unsigned(struct buffer *out, uint32_t field, uint64_t value);
/* For int32 and int64 fields. */
void protobuf_integer(struct buffer *out, uint32_t field, int64_t value);
void protobuf_fixed64(struct buffer *out, uint32_t field, uint64_t value);
void protobuf_double(struct buffer *out, uint32_t field, double value);
void protobuf_bytes(struct buffer *out, uint32_t field, const void *bytes, size_t size);
/* `text` must be valid UTF-8. */
void protobuf_text(struct buffer *out, uint32_t field, const char *text);

/* What is added between these two is a nested message. The second takes what the first gave. */
size_t protobuf_begin(struct buffer *out, uint32_t field);
void protobuf_end(struct buffer *out, size_t begun);
