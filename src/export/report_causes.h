/* Why runs were slow, for people and for scripts. docs/causes.md describes each key. */
#pragma once

#include "analysis/explanation.h"
#include "base/json.h"
#include "export/page.h"

/* How many of each model's slowest runs a saved page explains, and how many in all. */
#define PAGE_EXPLAINS_A_MODEL 500
#define PAGE_EXPLAINS_IN_ALL 2000

/* A model's lines on its cold runs, and on its slowest. */
void report_cold_runs(struct page *page, const struct model *model);
void report_slowest_runs(struct page *page, const struct model *model);

/* These two add keys to an open object: a model's, and a run's. */
void causes_json_put_model(struct json *json, const struct model *model);
void causes_json_put_run(struct json *json, const struct model *model,
                         const struct witnessed_run *run);
/* One whole object, which also says which run it is. */
void causes_json_write_run(struct json *json, const struct model *model,
                           const struct witnessed_run *run);
/* A list of those, for a saved page. False when out of memory. */
bool causes_json_add_slowest(struct buffer *out, const struct models *models);
