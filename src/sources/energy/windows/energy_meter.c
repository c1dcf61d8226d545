#include "sources/energy/windows/energy_meter.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "formats/counter_instance.h"
#include "sources/gpu/windows/pdh_query.h"

#define MISSES_WHEN_LOST 3

struct channel {
    char name[128];
    enum energy_channel kind;
    int64_t energy_uj; /* in the last sample; or UNKNOWN */
    bool was_read;
    int misses;
};

struct meters {
    struct pdh_query *query;
    HANDLE counter;
    struct channel channels[DEVICES_MAX];
    size_t count;
    bool has_sample;
};

static struct channel *find_channel(struct meters *meters, const char *name)
{
    for (size_t i = 0; i < meters->count; i++)
        if (strcmp(meters->channels[i].name, name) == 0)
            return &meters->channels[i];
    return NULL;
}

static void add_channel(void *context, const char *name, int64_t value)
{
    struct meters *meters = context;
    struct channel channel = {.kind = energy_channel_of(name), .was_read = true};
    if (channel.kind != ENERGY_CHANNEL_REDUNDANT && energy_meter_uj(value) != UNKNOWN &&
        text_copy(channel.name, sizeof channel.name, name) == strlen(name) &&
        !find_channel(meters, name) && meters->count < DEVICES_MAX)
        meters->channels[meters->count++] = channel;
}

static void note_channel(void *context, const char *name, int64_t value)
{
    struct channel *channel = find_channel(context, name);
    if (channel && channel->energy_uj == UNKNOWN)
        channel->energy_uj = energy_meter_uj(value);
}

static bool visit_sample(struct meters *meters, instance_visitor visit)
{
    return meters->counter && pdh_query_collect(meters->query) &&
           pdh_query_visit(meters->query, meters->counter, visit, meters);
}

static void close_meters(void *state)
{
    struct meters *meters = state;
    if (meters)
        pdh_query_close(meters->query);
    free(meters);
}

static struct device_identity identity_of(const struct channel *channel)
{
    struct device_identity identity = {.kind = DEVICE_PLATFORM};
    if (channel->kind != ENERGY_CHANNEL_OTHER)
        identity.kind = channel->kind == ENERGY_CHANNEL_CPU ? DEVICE_CPU : DEVICE_DRAM;
    text_copy(identity.id, sizeof identity.id, channel->name);
    text_copy(identity.name, sizeof identity.name, channel->name);
    return identity;
}

static void *open_meters(struct device_identity devices[DEVICES_MAX], size_t *count,
                         struct backend_lack *lack)
{
    struct meters *meters = calloc(1, sizeof *meters);
    if (!meters) {
        error_no_memory(&lack->why);
        return NULL;
    }
    meters->query = pdh_query_open(&lack->why);
    if (meters->query) {
        meters->counter = pdh_query_add(meters->query, L"\\Energy Meter(*)\\Energy");
        visit_sample(meters, add_channel);
        for (*count = 0; *count < meters->count; ++*count)
            devices[*count] = identity_of(&meters->channels[*count]);
        if (*count)
            return meters;
        error_set(&lack->why, "Windows has no Energy Meter counters that count");
        lack->fix = "use Windows 11, outside a virtual machine";
        lack->is_absent = true;
    }
    close_meters(meters);
    return NULL;
}

static enum device_state read_meter(void *state, size_t index, const struct device_request *request,
                                    struct device_reading *reading)
{
    (void)request;
    struct meters *meters = state;
    struct channel *channel = &meters->channels[index];
    /* One sample serves each channel once. */
    if (channel->was_read) {
        for (size_t i = 0; i < meters->count; i++) {
            meters->channels[i].was_read = false;
            meters->channels[i].energy_uj = UNKNOWN;
        }
        meters->has_sample = visit_sample(meters, note_channel);
    }
    channel->was_read = true;
    reading->energy_uj = channel->energy_uj;
    if (meters->has_sample)
        channel->misses = channel->energy_uj == UNKNOWN ? channel->misses + 1 : 0;
    return channel->misses >= MISSES_WHEN_LOST ? DEVICE_LOST : DEVICE_READ;
}

const struct device_backend energy_meter_backend = {
    .name = "energy-meter", .open = open_meters, .read = read_meter, .close = close_meters};
