/* A configuration file. It is only read: nothing acts on its settings. */
#include <string.h>

#include "fuzz.h"
#include "monitor/config.h"

bool fuzz_configuration(const uint8_t *bytes, size_t size)
{
    static const char path[] = "folder/monitoring.yaml";
    struct config config;
    struct error error = {0};
    bool is_sound = config_parse(&config, path, (const char *)bytes, size, &error);
    REQUIRE(is_sound || strstr(error.text, path));
    REQUIRE(config.targets.count <= CONFIG_MAX_TARGETS);
    REQUIRE(config.triggers.count <= CONFIG_MAX_TRIGGERS);
    config_free(&config);
    return is_sound;
}
