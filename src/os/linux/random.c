#include "os/random.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

bool os_random(void *bytes, size_t size, struct error *error)
{
    return getentropy(bytes, size) == 0 ||
           error_set(error, "cannot get random bytes: %s", strerror(errno));
}
