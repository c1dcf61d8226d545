#include "export/report_findings.h"

#include "analysis/models.h"
#include "base/units.h"

void report_findings(struct page *page, const struct findings *findings)
{
    if (!findings->count)
        return;
    page_heading(page, "Findings");
    page_end_line(page);
    for (size_t i = 0; i < findings->count; i++) {
        const struct finding *finding = &findings->items[i];
        page_skip_to(page, 2);
        page_left(page, TONE_WARNING, PAGE_LABEL_COLUMNS - 2, finding->id);
        page_wrap(page, TONE_STRONG, "%s of %s", format_percent(100 * finding->cost).text,
                  finding->cost_of);
        page_skip_to(page, 4);
        page_wrap(page, TONE_PLAIN, "%s", finding->evidence);
        page_skip_to(page, 4);
        page_left(page, TONE_TREND, 5, "Fix:");
        page_wrap(page, TONE_PLAIN, "%s", finding->advice);
    }
}

void findings_json_write(struct json *json, const struct findings *findings)
{
    json_begin_array(json, "findings");
    for (size_t i = 0; i < findings->count; i++) {
        const struct finding *finding = &findings->items[i];
        json_begin_object(json, NULL);
        json_text(json, "id", finding->id);
        json_text(json, "model", finding->model ? finding->model->first->session.model : NULL);
        json_number(json, "cost_percent", 100 * finding->cost);
        json_text(json, "cost_of", finding->cost_of);
        json_text(json, "evidence", finding->evidence);
        json_text(json, "advice", finding->advice);
        json_end_object(json);
    }
    json_end_array(json);
}
