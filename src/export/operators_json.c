#include "export/operators_json.h"

static void put_sum(struct json *json, const struct operators *operators,
                    const struct operator_sum *sum)
{
    json_integer(json, "calls", sum->calls);
    json_number(json, "total_ms", sum->total_ns / NS_PER_MS);
    json_number(json, "self_ms", sum->self_ns / NS_PER_MS);
    json_number(json, "percent", operators_percent(operators, sum));
    json_number(json, "ms_per_inference", operators_ns_per_run(operators, sum) / NS_PER_MS);
}

static void put_groups(struct json *json, const char *key, const struct operators *operators,
                       const struct operator_groups *groups)
{
    json_begin_array(json, key);
    for (size_t i = 0; i < groups->kept.count; i++) {
        const struct operator_group *group = groups->kept.items[i];
        json_begin_object(json, NULL);
        if (groups == &operators->nodes)
            json_text(json, "node", group->node);
        if (groups != &operators->providers)
            json_text(json, "type", group->type);
        json_text(json, "provider", group->provider);
        put_sum(json, operators, &group->sum);
        json_end_object(json);
    }
    json_end_array(json);
}

void operators_json_write(struct json *json, const struct operators *operators)
{
    put_groups(json, "operators", operators, &operators->types);
    put_groups(json, "nodes", operators, &operators->nodes);
    put_groups(json, "operator_providers", operators, &operators->providers);
    if (!operators_were_profiled(operators)) {
        json_null(json, "profile");
        return;
    }
    json_begin_object(json, "profile");
    json_integer(json, "inferences", operators->runs);
    put_sum(json, operators, &operators->sum);
    json_integer(json, "calls_not_in_nodes", operators->nodes.omitted.calls);
    json_text(json, "incomplete", operators->incomplete);
    json_text(json, "repaired", operators->repaired);
    json_end_object(json);
}
