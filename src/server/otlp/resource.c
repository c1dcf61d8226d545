#include "server/otlp/resource.h"

#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "export/otlp/request.h"
#include "os/machine.h"
#include "os/random.h"

#define UUID_BYTES sizeof "00000000-0000-4000-8000-000000000000"

static bool make_uuid(char out[UUID_BYTES], struct error *error)
{
    uint16_t parts[8];
    if (!os_random(parts, sizeof parts, error))
        return false;
    snprintf(out, UUID_BYTES, "%04x%04x-%04x-4%03x-%04x-%04x%04x%04x", parts[0], parts[1], parts[2],
             parts[3] & 0xFFF, (parts[4] & 0x3FFF) | 0x8000, parts[5], parts[6], parts[7]);
    return true;
}

static const char *conventional_architecture(const char *name)
{
    if (strcmp(name, "x86_64") == 0)
        return "amd64";
    return strcmp(name, "aarch64") == 0 ? "arm64" : name;
}

static void add_pair(struct buffer *out, struct config_pair pair)
{
    /* A receiver refuses the whole request for one byte that is not UTF-8. */
    char name[256], value[4096];
    text_copy(name, sizeof name, pair.name);
    text_copy(value, sizeof value, pair.value);
    otlp_text_attribute(out, OTLP_RESOURCE_ATTRIBUTE, name, value);
}

static bool is_given(const struct otlp_pairs *given, const char *name)
{
    for (size_t i = 0; i < given->count; i++)
        if (strcmp(given->items[i].name, name) == 0)
            return true;
    return false;
}

bool otlp_resource_describe(struct buffer *out, const struct otlp_pairs *given, struct error *error)
{
    struct os_machine machine;
    char host[256], instance[UUID_BYTES];
    os_machine_describe(&machine);
    os_host_name(host, sizeof host);
    if (!make_uuid(instance, error))
        return false;
    const struct config_pair ours[] = {
        {"service.name", "inferspy"},
        {"service.version", INFERSPY_VERSION},
        {"service.instance.id", instance},
        {"host.name", host},
        {"host.arch", conventional_architecture(machine.architecture)},
        {"os.type", machine.os},
        {"os.version", machine.release},
    };
    for (size_t i = 0; i < COUNT_OF(ours); i++)
        if (!is_given(given, ours[i].name))
            add_pair(out, ours[i]);
    for (size_t i = 0; i < given->count; i++)
        add_pair(out, given->items[i]);
    return !out->failed || error_no_memory(error);
}
