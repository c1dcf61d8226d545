#include "analysis/kept_definitions.h"

#include <stdlib.h>
#include <string.h>

#include "timeline/schema.h"

#define DEFINITIONS_KEPT 256
#define PROVIDERS_KEPT 4096

/* Stores a copy at `index`, which may be the list's end. */
static bool keep(definition_list *list, size_t index, const struct definition *definition)
{
    if (index == (definition->kind == DEFINITION_PROVIDER ? PROVIDERS_KEPT : DEFINITIONS_KEPT))
        return true;
    struct definition *copy = definition_copy(definition);
    if (!copy || !ARRAY_RESERVE(*list, index + 1)) {
        free(copy);
        return false;
    }
    if (index == list->count)
        list->count++;
    else
        free(list->items[index]);
    list->items[index] = copy;
    return true;
}

static bool keep_unavailable(definition_list *list, const struct definition *definition)
{
    size_t i = 0;
    while (i < list->count &&
           strcmp(list->items[i]->unavailable.what, definition->unavailable.what) != 0)
        i++;
    return keep(list, i, definition);
}

static bool keep_source(definition_list *list, const struct definition *definition)
{
    const struct track_definition *track = &definition->track;
    for (size_t i = 0; i < list->count; i++) {
        const struct track_definition *kept = &list->items[i]->track;
        if (kept->scope == track->scope && strcmp(kept->name, track->name) == 0 &&
            strcmp(kept->source, track->source) == 0)
            return kept->resolution_ns >= track->resolution_ns || keep(list, i, definition);
    }
    return keep(list, list->count, definition);
}

static bool keep_trace(struct summary *summary, const struct definition *definition)
{
    free(summary->trace);
    summary->trace = definition_copy(definition);
    return summary->trace != NULL;
}

static bool keep_provider(definition_list *list, const struct definition *definition)
{
    size_t i = 0;
    while (i < list->count && list->items[i]->id != definition->id)
        i++;
    return keep(list, i, definition);
}

static int compare_providers(const void *left, const void *right)
{
    const struct provider_definition *a = &(*(struct definition *const *)left)->provider;
    const struct provider_definition *b = &(*(struct definition *const *)right)->provider;
    return a->events != b->events ? (a->events < b->events) - (a->events > b->events)
                                  : strcmp(a->guid, b->guid);
}

static void free_definitions(definition_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        free(list->items[i]);
    free(list->items);
}

bool kept_definitions_add(struct summary *summary, const struct definition *definition)
{
    switch (definition->kind) {
    case DEFINITION_TRACK:
        return keep_source(&summary->sources, definition);
    case DEFINITION_TRACE:
        return keep_trace(summary, definition);
    case DEFINITION_PROVIDER:
        return keep_provider(&summary->providers, definition);
    case DEFINITION_UNAVAILABLE:
        return keep_unavailable(&summary->unavailable, definition);
    default:
        return true;
    }
}

void kept_definitions_finish(struct summary *summary)
{
    if (summary->providers.count)
        qsort((void *)summary->providers.items, summary->providers.count,
              sizeof(struct definition *), compare_providers);
}

void kept_definitions_free(struct summary *summary)
{
    free_definitions(&summary->unavailable);
    free_definitions(&summary->sources);
    free_definitions(&summary->providers);
    free(summary->trace);
}
