/* Says which processes are being recorded, in the same words on a terminal and on the page. */
#pragma once

#include "export/page.h"
#include "monitor/target_rules.h"
#include "monitor/targets.h"

/* As in "python app.py (pid 12), with 2 descendants". */
struct phrase target_phrases_title(const struct targets *targets);
/* A sentence about those that match too, and one about those that may not be read; or "". */
struct phrase target_phrases_others(const struct targets *targets);
struct phrase target_phrases_left_out(const struct targets *targets);
/* A sentence for the note that targets_ending() gave. */
struct phrase target_phrases_ending(const struct targets *targets, const struct note *ending);
/* The title of a lasting recording. `hook_socket` may be NULL. */
struct phrase target_phrases_rules(const struct target_rules *rules, const char *hook_socket);
