/* The part of os/file.h that the C library covers on every OS. */
#include "os/file.h"

#include <errno.h>
#include <string.h>

bool os_file_exceeds(FILE *file, size_t limit)
{
    if (fseek(file, (long)limit, SEEK_SET) != 0)
        return false;
    bool exceeds = getc(file) != EOF;
    rewind(file);
    return exceeds;
}

bool os_file_close(FILE *file, const char *path, struct error *error)
{
    /* A write that failed earlier left its cause in errno, unless closing finds a newer one. */
    int cause = ferror(file) ? (errno ? errno : EIO) : 0;
    if (fclose(file) != 0)
        cause = errno;
    return !cause || error_set(error, "cannot write %s: %s", path, strerror(cause));
}
