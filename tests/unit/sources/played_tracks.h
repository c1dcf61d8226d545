/* Looks things up in a recording that was played back. */
#pragma once

#include <string.h>

#include "timeline/tape.h"

struct played_track {
    const struct track_definition *definition; /* a blank one if there is none */
    size_t count;
    struct played_sample first, last;
    int64_t growth, span_ns;
};

static inline struct played_track played_track(const struct played *played, enum track_scope scope,
                                               const char *name, const char *instance)
{
    static const struct track_definition none = {.source = ""};
    struct played_track found = {.definition = &none};
    uint32_t id = 0;
    for (size_t i = 0; i < played->definitions.count; i++) {
        const struct definition *each = played->definitions.items[i];
        if (each->kind == DEFINITION_TRACK && each->track.scope == scope &&
            strcmp(each->track.name, name) == 0 && strcmp(each->track.instance, instance) == 0) {
            found.definition = &each->track;
            id = each->id;
        }
    }
    for (size_t i = 0; i < played->samples.count; i++) {
        if (played->samples.items[i].track != id)
            continue;
        found.last = played->samples.items[i];
        if (!found.count++)
            found.first = found.last;
    }
    found.growth = found.last.value - found.first.value;
    found.span_ns = found.last.time_ns - found.first.time_ns;
    return found;
}
