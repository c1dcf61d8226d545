#include "export/report_marks.h"

#include "base/units.h"

#define MARKS_SHOWN 20
#define FIGURES 5
#define FIGURE_COLUMNS 10

static void write_row(struct page *page, enum tone tone, const char *name,
                      const char *const figures[FIGURES])
{
    page_skip_to(page, 2);
    page_left(page, tone, page->columns - 3 - FIGURES * FIGURE_COLUMNS, name);
    for (size_t i = 0; i < FIGURES; i++)
        page_right(page, tone, FIGURE_COLUMNS, figures[i]);
    page_end_line(page);
}

void report_marks(struct page *page, const struct marks *marks)
{
    if (!marks->kept.count)
        return;
    page_heading(page, "Marked spans");
    page_end_line(page);
    write_row(page, TONE_FAINT, "name", (const char *[]){"count", "total", "p50", "p95", "max"});
    double unshown = (double)marks->omitted;
    for (size_t i = 0; i < marks->kept.count; i++) {
        const struct histogram *time = &marks->kept.items[i].duration_ns;
        if (i >= MARKS_SHOWN)
            unshown += (double)time->count;
        else
            write_row(page, TONE_PLAIN, marks->kept.items[i].name,
                      (const char *[]){format_count((double)time->count).text,
                                       format_duration(time->sum).text,
                                       format_duration(histogram_percentile(time, 50)).text,
                                       format_duration(histogram_percentile(time, 95)).text,
                                       format_duration((double)time->max).text});
    }
    if (unshown > 0) {
        page_skip_to(page, 2);
        page_wrap(page, TONE_FAINT, "and %s under other names", format_count(unshown).text);
    }
}

void marks_json_write(struct json *json, const struct marks *marks)
{
    json_begin_array(json, "marks");
    for (size_t i = 0; i < marks->kept.count; i++) {
        const struct histogram *time = &marks->kept.items[i].duration_ns;
        json_begin_object(json, NULL);
        json_text(json, "name", marks->kept.items[i].name);
        json_integer(json, "count", time->count);
        json_number(json, "seconds", time->sum / NS_PER_S);
        json_begin_object(json, "duration_ms");
        json_number(json, "min", (double)time->min / NS_PER_MS);
        json_number(json, "mean", histogram_mean(time) / NS_PER_MS);
        json_number(json, "p50", histogram_percentile(time, 50) / NS_PER_MS);
        json_number(json, "p95", histogram_percentile(time, 95) / NS_PER_MS);
        json_number(json, "p99", histogram_percentile(time, 99) / NS_PER_MS);
        json_number(json, "max", (double)time->max / NS_PER_MS);
        json_end_object(json);
        json_end_object(json);
    }
    json_end_array(json);
    json_integer(json, "marks_omitted", marks->omitted);
}
