/* The findings, in the text and JSON reports. */
#pragma once

#include "analysis/findings.h"
#include "base/json.h"
#include "export/page.h"

/* Nothing where there is none. */
void report_findings(struct page *page, const struct findings *findings);
void findings_json_write(struct json *json, const struct findings *findings);
