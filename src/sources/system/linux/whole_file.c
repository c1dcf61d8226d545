#include "sources/system/linux/whole_file.h"

#include <errno.h>
#include <unistd.h>

#define READ_SIZE ((size_t)16 << 10)
#define SIZE_LIMIT ((size_t)16 << 20)

const char *whole_file_read(int descriptor, struct buffer *buffer)
{
    buffer_clear(buffer);
    while (buffer->size <= SIZE_LIMIT) {
        uint8_t *room = buffer_reserve(buffer, READ_SIZE);
        if (!room) {
            errno = ENOMEM;
            return NULL;
        }
        ssize_t length = pread(descriptor, room, READ_SIZE, (off_t)buffer->size);
        if (length < 0)
            return NULL;
        if (length == 0) {
            *room = '\0';
            return (const char *)buffer->bytes;
        }
        buffer->size += (size_t)length;
    }
    errno = EFBIG;
    return NULL;
}
