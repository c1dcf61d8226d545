/* The report's part on stack samples. */
#pragma once

#include "analysis/hot_functions.h"
#include "base/json.h"
#include "export/page.h"

/* Nothing where there are no samples. */
void report_hot_functions(struct page *page, const struct hot_functions *hot);
/* Writes `stacks`. */
void hot_functions_json_write(struct json *json, const struct hot_functions *hot);
