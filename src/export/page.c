#include "export/page.h"

#include <math.h>
#include <stdarg.h>
#include <string.h>

#include "base/display.h"

#define SHOWN_BYTES 2048
#define LONGEST_SPARKLINE 100

static const char *const tone_codes[] = {
    [TONE_STRONG] = "1", [TONE_FAINT] = "2",    [TONE_HEADING] = "1;36",
    [TONE_TREND] = "36", [TONE_WARNING] = "33", [TONE_BAD] = "1;31",
};

void phrase_add(struct phrase *phrase, const char *separator, const char *format, ...)
{
    char words[sizeof phrase->text];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(words, sizeof words, format, arguments);
    va_end(arguments);
    char *end = phrase->text + phrase->length;
    if (snprintf(end, sizeof phrase->text - phrase->length, "%s%s", phrase->length ? separator : "",
                 words) > 0)
        phrase->length += strlen(end);
}

static void emit(struct page *page, const char *text)
{
    if (page->buffer)
        buffer_add_text(page->buffer, text);
    else
        fputs(text, page->stream);
}

static void put(struct page *page, enum tone tone, const char *text)
{
    if (!*text)
        return;
    char shown[2 * SHOWN_BYTES];
    if (page->colour && tone != TONE_PLAIN)
        snprintf(shown, sizeof shown, "%*s\033[%sm%s\033[0m", page->owed_spaces, "",
                 tone_codes[tone], text);
    else
        snprintf(shown, sizeof shown, "%*s%s", page->owed_spaces, "", text);
    emit(page, shown);
    page->owed_spaces = 0;
    page->column += display_width(text);
}

void page_skip_to(struct page *page, int column)
{
    if (column > page->column) {
        page->owed_spaces += column - page->column;
        page->column = column;
    }
}

void page_end_line(struct page *page)
{
    emit(page, "\n");
    page->column = page->owed_spaces = 0;
}

static void shorten(char out[SHOWN_BYTES], int columns, const char *text)
{
    static const char ellipsis[] = "…";
    display_text(out, SHOWN_BYTES - sizeof ellipsis, text);
    if (display_width(out) > columns)
        memcpy(out + display_fit(out, columns - 1), ellipsis, sizeof ellipsis);
}

void page_left(struct page *page, enum tone tone, int columns, const char *text)
{
    char shown[SHOWN_BYTES];
    int end = page->column + columns;
    shorten(shown, columns, text);
    put(page, tone, shown);
    page_skip_to(page, end);
}

void page_right(struct page *page, enum tone tone, int columns, const char *text)
{
    char shown[SHOWN_BYTES];
    int end = page->column + columns;
    shorten(shown, columns - 1, text);
    page_skip_to(page, end - display_width(shown));
    put(page, tone, shown);
    page_skip_to(page, end);
}

/* Where to end a line that has room for `fit` bytes: after a clause if one ends late enough. */
static size_t break_point(const char *text, size_t fit)
{
    if (!text[fit])
        return fit;
    for (size_t at = fit; at > fit * 2 / 3; at--) {
        if (text[at] == ' ' && (text[at - 1] == ',' || text[at - 1] == ';'))
            return at;
    }
    for (size_t at = fit; at > 0; at--) {
        if (text[at] == ' ')
            return at;
    }
    return fit;
}

void page_wrap(struct page *page, enum tone tone, const char *format, ...)
{
    char words[SHOWN_BYTES], shown[SHOWN_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(words, sizeof words, format, arguments);
    va_end(arguments);
    display_text(shown, sizeof shown, words);

    int indent = page->column;
    char *rest = shown;
    do {
        size_t length = break_point(rest, display_fit(rest, page->columns - indent));
        char next = rest[length];
        rest[length] = '\0';
        page_skip_to(page, indent);
        put(page, tone, rest);
        page_end_line(page);
        rest[length] = next;
        rest += length ? length : strlen(rest);
        rest += strspn(rest, " ");
    } while (*rest);
}

void page_label(struct page *page, const char *label)
{
    page_skip_to(page, 2);
    page_left(page, TONE_PLAIN, PAGE_LABEL_COLUMNS - 3, label);
    page_skip_to(page, PAGE_LABEL_COLUMNS);
}

void page_heading(struct page *page, const char *title)
{
    page_end_line(page);
    put(page, TONE_HEADING, title);
}

void page_bars(struct page *page, const double *values, size_t count, double top)
{
    /* No full block, so that the bars of neighbouring lines do not merge. */
    static const char bars[][4] = {"▁", "▂", "▃", "▄", "▅", "▆", "▇"};
    const size_t highest = COUNT_OF(bars) - 1;
    char text[LONGEST_SPARKLINE * sizeof bars[0]];
    size_t length = 0, shown = 0;
    count = count < LONGEST_SPARKLINE ? count : LONGEST_SPARKLINE;
    for (size_t i = 0; i < count; i++)
        top = fmax(top, values[i]);
    for (size_t i = 0; i < count; i++) {
        if (isnan(values[i])) {
            text[length++] = ' ';
            continue;
        }
        double share = top > 0 ? fmax(values[i], 0) / top : 0;
        memcpy(text + length, bars[(size_t)(share * (double)highest + 0.5)], sizeof bars[0]);
        shown = length += sizeof bars[0] - 1;
    }
    text[shown] = '\0';
    put(page, TONE_TREND, text);
}

void page_sparkline(struct page *page, const struct trend *trend, double top)
{
    double means[LONGEST_SPARKLINE];
    int64_t count = min_i64(page->columns - page->column, LONGEST_SPARKLINE);
    if (count > 0) {
        trend_means(trend, page->duration_ns, means, (size_t)count);
        page_bars(page, means, (size_t)count, top);
    }
    page_end_line(page);
}
