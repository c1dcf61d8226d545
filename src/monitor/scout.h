/* Looks through the machine's processes for those that a rule takes, and for their descendants. */
#pragma once

#include "monitor/target_rules.h"

struct scout;

/* `rule` is NULL for a descendant, which comes after its parent. */
typedef void scout_report(void *context, const struct suspect *suspect,
                          const struct config_target *rule);

/* NULL when out of memory. */
struct scout *scout_create(const struct target_rules *rules, scout_report *report, void *context);
/* Takes NULL. */
void scout_destroy(struct scout *scout);

/* Reports each find once. It can block. Returns when to call it next. */
int64_t scout_round(struct scout *scout);
