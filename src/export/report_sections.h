/* The sections of the text report. */
#pragma once

#include "analysis/summary.h"
#include "export/page.h"

void report_models(struct page *page, const struct summary *summary);
/* Nothing where there is no device. */
void report_devices(struct page *page, const struct summary *summary);
/* A model's lines on what an inference cost on devices. */
void report_costs(struct page *page, const cost_list *costs);
/* Nothing for a model that was not profiled. */
void report_operators(struct page *page, const struct model *model);
/* The process, its busiest children and threads, the machine and the cgroup. */
void report_resources(struct page *page, const struct summary *summary);
