/* The sections of the text report. */
#pragma once

#include "analysis/summary.h"
#include "export/page.h"

void report_models(struct page *page, const struct summary *summary);
/* The process, its busiest children and threads, the machine and the cgroup. */
void report_resources(struct page *page, const struct summary *summary);
