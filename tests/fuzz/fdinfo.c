/* A DRM client's fdinfo. */
#include <stdlib.h>
#include <string.h>

#include "formats/drm_fdinfo.h"
#include "fuzz.h"

bool fuzz_fdinfo(const uint8_t *bytes, size_t size)
{
    char *text = fuzz_copy(bytes, size, true);
    struct drm_fdinfo info;
    bool is_drm = drm_fdinfo_parse(text, &info);
    free(text);
    if (!is_drm)
        return false;
    REQUIRE(info.engine_count <= DRM_ENGINES_MAX && strlen(info.driver) < DRM_NAME_SIZE);
    REQUIRE(info.device_memory_bytes >= UNKNOWN && info.system_memory_bytes >= UNKNOWN);
    for (size_t i = 0; i < info.engine_count; i++)
        REQUIRE(info.engines[i].capacity >= 1 && strlen(info.engines[i].name) < DRM_NAME_SIZE);
    return true;
}
