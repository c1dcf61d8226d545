/* A model's lines on where its inferences' time went, by provider, operator type and node. */
#include <string.h>

#include "base/display.h"
#include "base/units.h"
#include "export/report_sections.h"

#define GROUPS_SHOWN 8
#define PROVIDER_COLUMNS 10
#define SHARE_COLUMNS 7

/* "CUDAExecutionProvider" as "CUDA". */
static struct phrase short_provider(const char *provider)
{
    static const char suffix[] = "ExecutionProvider";
    size_t length = strlen(provider);
    if (length > strlen(suffix) && strcmp(provider + length - strlen(suffix), suffix) == 0)
        length -= strlen(suffix);
    struct phrase phrase = {0};
    phrase_add(&phrase, "", "%.*s", (int)length, provider);
    return phrase;
}

static void write_coverage(struct page *page, const struct model *model)
{
    const struct operators *operators = &model->operators;
    struct phrase phrase = {0};
    phrase_add(&phrase, "", "%s", format_count((double)operators->runs).text);
    if (operators->runs < model->runs.count)
        phrase_add(&phrase, " ", "of %s", format_count((double)model->runs.count).text);
    page_label(page, "profiled");
    page_wrap(page, TONE_PLAIN, "%s inference%s, slowed by ONNX Runtime's profiler", phrase.text,
              plural((double)max_i64(operators->runs, model->runs.count)));
    if (operators->incomplete) {
        page_label(page, "");
        page_wrap(page, TONE_WARNING, "incomplete: %s", operators->incomplete);
    }
    if (operators->repaired) {
        page_label(page, "");
        page_wrap(page, TONE_FAINT, "the profile was not valid JSON: %s", operators->repaired);
    }
}

static void write_providers(struct page *page, const struct operators *operators)
{
    const struct operator_groups *providers = &operators->providers;
    if (providers->kept.count < 2)
        return;
    struct phrase phrase = {0};
    for (size_t i = 0; i < providers->kept.count && i < GROUPS_SHOWN; i++) {
        const struct operator_group *group = providers->kept.items[i];
        size_t nodes = 0;
        for (size_t j = 0; j < operators->nodes.kept.count; j++)
            nodes += operators->nodes.kept.items[j]->of_provider == group;
        phrase_add(&phrase, ", ", "%s %s (%s node%s)",
                   *group->provider ? short_provider(group->provider).text : "unknown",
                   format_percent(operators_percent(operators, &group->sum)).text,
                   format_count((double)nodes).text, plural((double)nodes));
    }
    page_label(page, "time by provider");
    page_wrap(page, TONE_STRONG, "%s", phrase.text);
}

static int name_columns(const struct page *page)
{
    return page->columns - 4 - 1 - PROVIDER_COLUMNS - 3 * PAGE_CELL_COLUMNS - SHARE_COLUMNS;
}

static void write_row(struct page *page, enum tone tone, const char *name, const char *provider,
                      const struct operators *operators, const struct operator_sum *sum)
{
    page_skip_to(page, 4);
    page_left(page, tone, name_columns(page), name);
    page_skip_to(page, page->column + 1);
    page_left(page, tone, PROVIDER_COLUMNS, short_provider(provider).text);
    page_right(page, tone, PAGE_CELL_COLUMNS, format_count((double)sum->calls).text);
    page_right(page, tone, PAGE_CELL_COLUMNS, format_duration(sum->self_ns).text);
    page_right(page, tone, PAGE_CELL_COLUMNS,
               format_duration(operators_ns_per_run(operators, sum)).text);
    page_right(page, tone, SHARE_COLUMNS, format_percent(operators_percent(operators, sum)).text);
    page_end_line(page);
}

/* A node's name is a path, whose end tells more than its start. */
static struct phrase node_label(const struct operator_group *group, int columns)
{
    struct phrase whole = {0}, label = {0};
    size_t length = strlen(group->node), room = sizeof whole.text / 2;
    phrase_add(&whole, "", "%s", group->node + (length > room ? length - room : 0));
    if (!strstr(group->node, group->type))
        phrase_add(&whole, " ", "(%.64s)", group->type);
    const char *at = whole.text;
    if (display_width(at) > columns)
        while (display_width(at) >= columns)
            display_next(&at, strlen(at));
    phrase_add(&label, "", "%s%s", at == whole.text ? "" : "…", at);
    return label;
}

static void write_table(struct page *page, const char *title, const struct operators *operators,
                        const struct operator_groups *groups)
{
    page_label(page, title);
    page_skip_to(page, 4 + name_columns(page) + 1);
    page_left(page, TONE_FAINT, PROVIDER_COLUMNS, "provider");
    page_right(page, TONE_FAINT, PAGE_CELL_COLUMNS, "calls");
    page_right(page, TONE_FAINT, PAGE_CELL_COLUMNS, "time");
    page_right(page, TONE_FAINT, PAGE_CELL_COLUMNS, "per run");
    page_right(page, TONE_FAINT, SHARE_COLUMNS, "share");
    page_end_line(page);
    struct operator_sum rest = groups->omitted;
    for (size_t i = 0; i < groups->kept.count; i++) {
        const struct operator_group *group = groups->kept.items[i];
        if (i < GROUPS_SHOWN) {
            write_row(page, TONE_PLAIN,
                      *group->node ? node_label(group, name_columns(page)).text : group->type,
                      group->provider, operators, &group->sum);
        } else {
            rest.calls += group->sum.calls;
            rest.self_ns += group->sum.self_ns;
            rest.whole_runs_ns += group->sum.whole_runs_ns;
        }
    }
    if (rest.calls)
        write_row(page, TONE_FAINT, "others", "", operators, &rest);
}

void report_operators(struct page *page, const struct model *model)
{
    const struct operators *operators = &model->operators;
    if (operators_were_profiled(operators))
        write_coverage(page, model);
    if (!operators->sum.calls)
        return;
    write_providers(page, operators);
    write_table(page, "operators", operators, &operators->types);
    write_table(page, "nodes", operators, &operators->nodes);
}
