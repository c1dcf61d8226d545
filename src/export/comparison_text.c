#include <math.h>

#include "export/comparison_outputs.h"
#include "export/comparison_words.h"

#define NAME_COLUMNS 22
#define CHANGE_COLUMNS 9
#define INTERVAL_COLUMNS 19

static void write_header(struct page *page, const char *title)
{
    page_skip_to(page, 2);
    page_left(page, TONE_FAINT, NAME_COLUMNS, title);
    page_right(page, TONE_FAINT, PAGE_CELL_COLUMNS, "A");
    page_right(page, TONE_FAINT, PAGE_CELL_COLUMNS, "B");
    page_right(page, TONE_FAINT, CHANGE_COLUMNS, "change");
    page_right(page, TONE_FAINT, INTERVAL_COLUMNS, "95% interval");
    page_end_line(page);
}

static void write_row(struct page *page, const char *name, const struct change *change,
                      enum key_unit unit)
{
    static const enum tone tones[] = {TONE_STRONG, TONE_PLAIN, TONE_BAD};
    struct change_cells cells = comparison_cells(change, unit);
    enum tone tone = tones[change_direction(change) + 1];
    page_skip_to(page, 2);
    page_left(page, TONE_PLAIN, NAME_COLUMNS, name);
    page_right(page, TONE_PLAIN, PAGE_CELL_COLUMNS, cells.before.text);
    page_right(page, TONE_PLAIN, PAGE_CELL_COLUMNS, cells.after.text);
    page_right(page, tone, CHANGE_COLUMNS, cells.percent.text);
    page_right(page, TONE_PLAIN, INTERVAL_COLUMNS, cells.interval.text);
    page_skip_to(page, page->column + 2);
    page_left(page, tone, 6, cells.verdict);
    page_end_line(page);
}

static void write_figure(struct page *page, const struct comparison *comparison,
                         const struct model_pair *pair, enum key_figure key)
{
    const struct change *change = pair ? &pair->figures[key] : &comparison->rss;
    if (!isnan(change->before + change->after)) {
        write_row(page, key_figures[key].label, change, key_figures[key].unit);
        return;
    }
    struct error why;
    comparison_why_missing(comparison, pair, key, &why);
    page_skip_to(page, 2);
    page_left(page, TONE_PLAIN, NAME_COLUMNS, key_figures[key].label);
    page_wrap(page, TONE_FAINT, "unavailable: %s", why.text);
}

static void write_pair(struct page *page, const struct comparison *comparison,
                       const struct model_pair *pair)
{
    page_end_line(page);
    page_wrap(page, TONE_HEADING, "%s", comparison_pair_title(pair).text);
    page_skip_to(page, 2);
    page_wrap(page, TONE_FAINT, "%s", comparison_runs_words(pair).text);
    write_header(page, "");
    for (enum key_figure key = 0; key < KEY_RSS; key++)
        write_figure(page, comparison, pair, key);
    if (pair->operators.count)
        write_header(page, "operators, per run");
    for (size_t i = 0; i < pair->operators.count && i < COMPARISON_OPERATORS_SHOWN; i++)
        write_row(page, pair->operators.items[i].type, &pair->operators.items[i].ns, KEY_IN_NS);
}

static void write_title(struct page *page, const char *title)
{
    page_heading(page, title);
    page_end_line(page);
}

void comparison_write_text(FILE *stream, const struct comparison *comparison,
                           const struct gate *gate, const struct text_style *style)
{
    static const enum tone tones[] = {TONE_PLAIN, TONE_WARNING, TONE_BAD, TONE_BAD};
    struct page page = {.stream = stream, .columns = style->columns, .colour = style->colour};
    for (int side = 0; side < SIDES; side++) {
        page_left(&page, TONE_HEADING, 3, side == SIDE_A ? "A" : "B");
        page_wrap(&page, TONE_PLAIN, "%s", comparison_side_words(&comparison->sides[side]).text);
    }
    for (size_t i = 0; i < comparison->pairs.count; i++)
        if (model_pair_is_whole(&comparison->pairs.items[i]))
            write_pair(&page, comparison, &comparison->pairs.items[i]);
    write_title(&page, "Program");
    write_figure(&page, comparison, NULL, KEY_RSS);
    write_title(&page, "Notes");
    for (size_t i = 0; i < comparison->notes.count; i++) {
        page_skip_to(&page, 2);
        page_wrap(&page, TONE_WARNING, "%s", comparison->notes.items[i].text);
    }
    page_skip_to(&page, 2);
    page_wrap(&page, TONE_FAINT, "%s", comparison_method_words(comparison).text);
    if (gate->verdicts.count)
        write_title(&page, "Conditions");
    for (size_t i = 0; i < gate->verdicts.count; i++) {
        const struct gate_verdict *verdict = &gate->verdicts.items[i];
        page_skip_to(&page, 2);
        page_left(&page, tones[verdict->result], 9, gate_result_name(verdict->result));
        page_wrap(&page, TONE_PLAIN, "%s", gate_verdict_words(gate, verdict).text);
    }
}
