#include "export/report_functions.h"

#include <math.h>
#include <string.h>

#include "base/text.h"
#include "base/units.h"

#define FUNCTIONS_SHOWN 10
#define SHARE_COLUMNS 8
#define ORIGIN_COLUMNS 22

static double percent_of(const struct function_ranking *ranking, double ns)
{
    return ranking->total_ns > 0 ? 100 * ns / ranking->total_ns : NAN;
}

static void write_row(struct page *page, enum tone tone, const char *self, const char *total,
                      const char *name, const char *origin)
{
    page_right(page, tone, SHARE_COLUMNS, self);
    page_right(page, tone, SHARE_COLUMNS, total);
    page_skip_to(page, page->column + 2);
    page_left(page, tone, page->columns - page->column - ORIGIN_COLUMNS - 3, name);
    page_skip_to(page, page->column + 2);
    page_left(page, TONE_FAINT, ORIGIN_COLUMNS, origin);
    page_end_line(page);
}

/* A stripped function's name starts with its module, which would crowd out its offset. */
static const char *short_name(const struct stack_function *function)
{
    if (!text_starts_with(function->name, function->module))
        return function->name;
    const char *rest = function->name + strlen(function->module);
    return text_starts_with(rest, "+0x") ? rest : function->name;
}

static void write_ranking(struct page *page, const struct hot_functions *hot, bool python)
{
    const struct function_ranking *ranking = hot_functions_ranking(hot, python);
    if (!ranking)
        return;
    page_heading(page, python ? "Hottest Python functions" : "Hottest functions");
    page_skip_to(page, page->column + 2);
    page_wrap(page, TONE_FAINT, "%s sample%s, for %s", format_count((double)ranking->samples).text,
              plural((double)ranking->samples), format_duration(ranking->total_ns).text);
    write_row(page, TONE_FAINT, "self", "total", "function", python ? "file" : "module");
    for (size_t i = 0; i < ranking->functions.count && i < FUNCTIONS_SHOWN; i++) {
        const struct function_time *time = &ranking->functions.items[i];
        struct stack_function function = function_table_get(&hot->table, time->function);
        write_row(page, TONE_PLAIN, format_percent(percent_of(ranking, time->self_ns)).text,
                  format_percent(percent_of(ranking, time->total_ns)).text, short_name(&function),
                  *function.file ? text_file_name(function.file) : function.module);
    }
}

void report_hot_functions(struct page *page, const struct hot_functions *hot)
{
    write_ranking(page, hot, false);
    write_ranking(page, hot, true);
}

static void put_function(struct json *json, const struct hot_functions *hot,
                         const struct function_ranking *ranking, const struct function_time *time)
{
    static const char *const kinds[] = {
        [FRAME_NATIVE] = "native", [FRAME_PYTHON] = "python", [FRAME_KERNEL] = "kernel"};
    struct stack_function function = function_table_get(&hot->table, time->function);
    json_begin_object(json, NULL);
    json_text(json, "function", function.name);
    json_text(json, "module", *function.module ? function.module : NULL);
    json_text(json, "file", *function.file ? function.file : NULL);
    json_text(json, "kind", kinds[function.kind]);
    json_integer(json, "self_samples", time->self_samples);
    json_number(json, "self_percent", percent_of(ranking, time->self_ns));
    json_number(json, "total_percent", percent_of(ranking, time->total_ns));
    json_end_object(json);
}

static void put_ranking(struct json *json, const struct hot_functions *hot, bool python)
{
    const char *key = python ? "python" : "native";
    const struct function_ranking *ranking = hot_functions_ranking(hot, python);
    if (!ranking) {
        json_null(json, key);
        return;
    }
    int64_t count = (int64_t)ranking->functions.count, kept = min_i64(count, HOT_FUNCTIONS_KEPT);
    json_begin_object(json, key);
    json_integer(json, "samples", ranking->samples);
    json_number(json, "seconds", ranking->total_ns / NS_PER_S);
    json_begin_array(json, "functions");
    for (int64_t i = 0; i < kept; i++)
        put_function(json, hot, ranking, &ranking->functions.items[i]);
    json_end_array(json);
    json_integer(json, "functions_omitted", count - kept);
    json_end_object(json);
}

void hot_functions_json_write(struct json *json, const struct hot_functions *hot)
{
    json_begin_object(json, "stacks");
    put_ranking(json, hot, false);
    put_ranking(json, hot, true);
    json_end_object(json);
}
