#include "export/live_table.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/units.h"
#include "export/page.h"

#define MOST_COLUMNS 110
#define FEWEST_NAME_COLUMNS 16
#define CELLS_MAX 6
#define SECTION_ROWS 2 /* an empty line, and the titles */

/* A name, then cells. A narrow terminal loses the last cells. */
struct row {
    const char *name;
    struct quantity cells[CELLS_MAX];
};

static void write_row(struct page *page, enum tone name_tone, enum tone tone, const struct row *row)
{
    int cells = (int)min_i64(max_i64(page->columns - FEWEST_NAME_COLUMNS, 0) / PAGE_CELL_COLUMNS,
                             CELLS_MAX);
    page_left(page, name_tone, page->columns - cells * PAGE_CELL_COLUMNS, row->name);
    for (int i = 0; i < cells; i++)
        page_right(page, tone, PAGE_CELL_COLUMNS, row->cells[i].text);
    page_end_line(page);
}

static void write_titles(struct page *page, const struct row *titles)
{
    page_end_line(page);
    write_row(page, TONE_HEADING, TONE_FAINT, titles);
}

/* How many of `count` items to show in `rows`, leaving one for write_rest() if need be. */
static size_t shown_of(size_t count, int rows)
{
    size_t room = (size_t)min_i64(max_i64(rows, 1), LIVE_ROWS);
    return count <= room ? count : room - (room > 1);
}

static void write_rest(struct page *page, size_t count, size_t shown, int rows)
{
    if (count > shown && (size_t)max_i64(rows, 0) > shown)
        page_wrap(page, TONE_FAINT, "and %zu more", count - shown);
}

static void write_head(struct page *page, const char *title, const struct live_view *view)
{
    int64_t seconds = view->elapsed_ns / NS_PER_S;
    struct phrase clock = {0};
    phrase_add(&clock, "", "inferspy %" PRId64 ":%02d  ", seconds / 60, (int)(seconds % 60));
    page_left(page, TONE_HEADING, (int)min_i64((int64_t)clock.length, page->columns), clock.text);
    if (page->column < page->columns)
        page_left(page, TONE_STRONG, page->columns - page->column, title);
    page_end_line(page);
}

static void write_machine(struct page *page, const struct live_view *view)
{
    struct phrase line = {0};
    phrase_add(&line, "", "Machine: CPU %s", format_percent(view->machine_cpu_percent).text);
    if (view->machine_cpus > 0)
        phrase_add(&line, " ", "of %" PRId64, view->machine_cpus);
    phrase_add(&line, ", ", "memory %s of %s", format_bytes(view->machine_used_bytes).text,
               format_bytes(view->machine_total_bytes).text);
    page_left(page, TONE_PLAIN, page->columns, line.text);
    page_end_line(page);
}

static void write_problem(struct page *page, const struct live_view *view)
{
    if (!*view->problem && view->model_count)
        return;
    page_end_line(page);
    if (*view->problem)
        page_wrap(page, TONE_WARNING, "No inference events: %s", view->problem);
    else
        page_wrap(page, TONE_FAINT, "No inferences yet");
    if (*view->fix)
        page_wrap(page, TONE_PLAIN, "To get them: %s", view->fix);
}

static void write_models(struct page *page, const struct live_view *view, int rows)
{
    if (!view->model_count)
        return;
    write_titles(
        page,
        &(struct row){"Model", {{"runs/s"}, {"p50"}, {"p95"}, {"CPU/run"}, {"runs"}, {"failed"}}});
    size_t shown = shown_of(view->model_count, rows);
    for (size_t i = 0; i < shown; i++) {
        const struct live_model *model = &view->models[i];
        write_row(page, TONE_STRONG, TONE_PLAIN,
                  &(struct row){model->name,
                                {format_number(model->per_second), format_duration(model->p50_ns),
                                 format_duration(model->p95_ns), format_duration(model->cpu_ns),
                                 format_count((double)model->inferences),
                                 format_count((double)model->failed)}});
    }
    write_rest(page, view->model_count, shown, rows);
}

static void write_processes(struct page *page, const struct live_view *view, int rows)
{
    write_titles(page, &(struct row){"Process", {{"CPU"}, {"memory"}, {"pid"}}});
    if (view->process_count > 1) {
        struct phrase all = {0};
        phrase_add(&all, "", "all %zu", view->process_count);
        write_row(
            page, TONE_STRONG, TONE_STRONG,
            &(struct row){all.text,
                          {format_percent(view->cpu_percent), format_bytes(view->rss_bytes)}});
        rows--;
    }
    size_t shown = shown_of(view->process_count, rows);
    for (size_t i = 0; i < shown; i++) {
        const struct live_process *process = &view->processes[i];
        struct row row = {process->name,
                          {format_percent(process->cpu_percent), format_bytes(process->rss_bytes)}};
        snprintf(row.cells[2].text, sizeof row.cells[2].text, "%" PRId64, process->pid);
        write_row(page, TONE_PLAIN, TONE_PLAIN, &row);
    }
    write_rest(page, view->process_count, shown, rows);
}

/* It gets `rows` lines in all, and is left out if those are too few. */
static void write_devices(struct page *page, const struct live_view *view, int rows)
{
    rows -= SECTION_ROWS;
    if (!view->device_count || rows < 1)
        return;
    write_titles(page,
                 &(struct row){"Device", {{"of"}, {"busy"}, {"memory"}, {"power"}, {"temp"}}});
    size_t shown = shown_of(view->device_count, rows);
    for (size_t i = 0; i < shown; i++) {
        const struct live_device *device = &view->devices[i];
        write_row(page, TONE_PLAIN, TONE_PLAIN,
                  &(struct row){
                      device->name,
                      {device->is_own ? (struct quantity){"process"} : (struct quantity){"device"},
                       format_percent(device->busy_percent), format_bytes(device->memory_bytes),
                       format_watts(device->watts), format_celsius(device->celsius)}});
    }
    write_rest(page, view->device_count, shown, rows);
}

static int rows_used(const struct buffer *lines)
{
    int rows = 0;
    for (size_t i = 0; i < lines->size; i++)
        rows += lines->bytes[i] == '\n';
    return rows;
}

void live_table_write(struct buffer *lines, const char *title, const struct live_view *view,
                      const struct text_style *style, int rows)
{
    struct page page = {
        .buffer = lines,
        .columns = (int)min_i64(max_i64(style->columns - 1, 2), MOST_COLUMNS),
        .colour = style->colour,
    };
    write_head(&page, title, view);
    write_machine(&page, view);
    write_problem(&page, view);
    write_devices(&page, view, (rows - rows_used(lines)) / 3);
    int left = rows - rows_used(lines) - 2 * SECTION_ROWS;
    int for_processes = (int)min_i64((int64_t)view->process_count + 1, left / 2);
    write_models(&page, view, left - for_processes);
    write_processes(&page, view, rows - rows_used(lines) - SECTION_ROWS);
}
