#include "os/random.h"

#include "os/windows/windows.h"

#include <ntsecapi.h>

bool os_random(void *bytes, size_t size, struct error *error)
{
    return RtlGenRandom(bytes, (ULONG)size) || error_set(error, "cannot get random bytes");
}
