/* Memory by session, as text and as JSON. */
#pragma once

#include "analysis/models.h"
#include "base/json.h"
#include "export/page.h"

/* A model's line. Nothing if the memory of none of its sessions was read. */
void report_memory(struct page *page, const struct model *model);
/* The key "memory" of a session. */
void memory_json_write(struct json *json, const struct session_memory *memory);
