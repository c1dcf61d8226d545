#include "analysis/operators.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"

/* Types and providers have room of their own, so that a flood of nodes leaves them exact. */
#define NODE_BYTES_KEPT ((size_t)32 << 20)
#define ALL_BYTES_KEPT ((size_t)40 << 20)

static size_t size_of_group(const char *node, const char *type, const char *provider)
{
    return sizeof(struct operator_group) + strlen(node) + strlen(type) + strlen(provider) + 3;
}

static const char *append_text(char **at, const char *text)
{
    size_t size = strlen(text) + 1;
    const char *copy = memcpy(*at, text, size);
    *at += size;
    return copy;
}

/* Leaves `*found` NULL if there is no room for a new group. False when out of memory. */
static bool find_group(struct operator_groups *groups, const char *node, const char *type,
                       const char *provider, size_t *bytes_in_use, struct operator_group **found)
{
    uint64_t key = text_hash(text_hash(text_hash(0, node), type), provider);
    if ((*found = map_get(&groups->by_key, key)))
        return true;
    size_t size = size_of_group(node, type, provider);
    if (*bytes_in_use + size > (*node ? NODE_BYTES_KEPT : ALL_BYTES_KEPT))
        return true;
    struct operator_group *group = calloc(1, size);
    if (!group || !ARRAY_RESERVE(groups->kept, groups->kept.count + 1) ||
        !map_put(&groups->by_key, key, group)) {
        free(group);
        return false;
    }
    char *at = group->texts;
    group->node = append_text(&at, node);
    group->type = append_text(&at, type);
    group->provider = append_text(&at, provider);
    *bytes_in_use += size;
    *found = groups->kept.items[groups->kept.count++] = group;
    return true;
}

static void add_to_sum(struct operator_sum *sum, const struct operator_span *span)
{
    double self_ns = (double)(span->end_ns - span->start_ns - span->nested_ns);
    sum->calls++;
    sum->total_ns += (double)(span->end_ns - span->start_ns);
    sum->self_ns += self_ns;
    sum->whole_runs_ns += span->run_start_ns == UNKNOWN ? 0 : self_ns;
}

bool operators_add(struct operators *operators, const struct operator_span *span,
                   size_t *bytes_in_use)
{
    struct operator_group *node;
    if (!find_group(&operators->nodes, span->node, span->type, span->provider, bytes_in_use, &node))
        return false;
    struct operator_group *type = node ? node->of_type : NULL;
    struct operator_group *provider = node ? node->of_provider : NULL;
    if ((!type &&
         !find_group(&operators->types, "", span->type, span->provider, bytes_in_use, &type)) ||
        (!provider &&
         !find_group(&operators->providers, "", "", span->provider, bytes_in_use, &provider)))
        return false;
    if (node) {
        node->of_type = type;
        node->of_provider = provider;
    }
    add_to_sum(node ? &node->sum : &operators->nodes.omitted, span);
    add_to_sum(type ? &type->sum : &operators->types.omitted, span);
    add_to_sum(provider ? &provider->sum : &operators->providers.omitted, span);
    add_to_sum(&operators->sum, span);
    operators->runs += span->opens_run;
    return true;
}

bool operators_take_note(struct operators *operators, const struct note *note)
{
    char **text =
        note->kind == NOTE_PROFILE_INCOMPLETE ? &operators->incomplete : &operators->repaired;
    if (!*text)
        *text = text_duplicate(note->text);
    return *text != NULL;
}

static int slowest_group_first(const void *left, const void *right)
{
    const struct operator_group *a = *(struct operator_group *const *)left;
    const struct operator_group *b = *(struct operator_group *const *)right;
    if (a->sum.self_ns != b->sum.self_ns)
        return a->sum.self_ns > b->sum.self_ns ? -1 : 1;
    int order = strcmp(a->node, b->node);
    order = order ? order : strcmp(a->type, b->type);
    return order ? order : strcmp(a->provider, b->provider);
}

static void sort_groups(struct operator_groups *groups)
{
    if (groups->kept.count)
        qsort((void *)groups->kept.items, groups->kept.count, sizeof(struct operator_group *),
              slowest_group_first);
}

void operators_sort(struct operators *operators)
{
    sort_groups(&operators->nodes);
    sort_groups(&operators->types);
    sort_groups(&operators->providers);
}

static void free_groups(struct operator_groups *groups, size_t *bytes_in_use)
{
    for (size_t i = 0; i < groups->kept.count; i++) {
        struct operator_group *group = groups->kept.items[i];
        *bytes_in_use -= size_of_group(group->node, group->type, group->provider);
        free(group);
    }
    free((void *)groups->kept.items);
    map_free(&groups->by_key);
}

void operators_free(struct operators *operators, size_t *bytes_in_use)
{
    free_groups(&operators->nodes, bytes_in_use);
    free_groups(&operators->types, bytes_in_use);
    free_groups(&operators->providers, bytes_in_use);
    free(operators->incomplete);
    free(operators->repaired);
}

bool operator_is_in_range(const struct operator_span *span, const struct range *range)
{
    return range_holds(range, span->run_start_ns == UNKNOWN ? span->start_ns : span->run_start_ns);
}

bool operators_were_profiled(const struct operators *operators)
{
    return operators->sum.calls || operators->incomplete || operators->repaired;
}

double operators_percent(const struct operators *operators, const struct operator_sum *part)
{
    return operators->sum.self_ns > 0 ? 100 * part->self_ns / operators->sum.self_ns : NAN;
}

double operators_ns_per_run(const struct operators *operators, const struct operator_sum *part)
{
    return operators->runs ? part->whole_runs_ns / (double)operators->runs : NAN;
}
