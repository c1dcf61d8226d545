/* Decides which standing target a running process belongs to. It can block. */
#pragma once

#include "monitor/config.h"
#include "os/processes.h"

#define TARGET_LABEL_BYTES 128

/* What a lasting recording follows. Its text outlasts that. */
struct target_rules {
    const struct config_target *items;
    size_t count;
};

/* What is known of a process that may become a target. */
struct suspect {
    int32_t pid, parent_pid;
    int64_t birth;
    char name[TARGET_LABEL_BYTES];
};

/* False if it has ended. */
bool suspect_read(struct suspect *suspect, int32_t pid);

/* The first rule that takes it, with `all_ort` after the others; or NULL. With `only_cgroups`, its
 * program is known not to have changed since no rule took it. */
const struct config_target *target_rules_match(const struct target_rules *rules,
                                               const struct suspect *suspect, bool only_cgroups);
/* Without a rule, or with one that has no label, that is its script's name or else its own. */
void target_rules_label(const struct config_target *rule, const struct suspect *suspect,
                        char label[TARGET_LABEL_BYTES]);
