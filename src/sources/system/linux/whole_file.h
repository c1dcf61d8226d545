/* Kernel files whose length has no small bound. Tables among them come about a page at a time. */
#pragma once

#include "base/buffer.h"

/* The file's text, which lies in `buffer`. NULL with errno set; EFBIG past 16 MiB. */
const char *whole_file_read(int descriptor, struct buffer *buffer);
