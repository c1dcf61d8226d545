/* The spans that the program marked, in the text report and in the JSON. */
#pragma once

#include "analysis/marks.h"
#include "base/json.h"
#include "export/page.h"

/* Nothing where there are none. */
void report_marks(struct page *page, const struct marks *marks);
void marks_json_write(struct json *json, const struct marks *marks);
