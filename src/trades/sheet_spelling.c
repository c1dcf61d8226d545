/* Works out how a table spells its numbers, dates and returns, and says so where it had to choose.
 */
#include <math.h>
#include <string.h>

#include "base/ascii.h"
#include "trades/sheet.h"

/* Past these, rows are looked at only while the matter is open. */
#define ROWS_SAMPLED 1000

static bool flag_starts_with(const char *value, char letter)
{
    return ascii_lower(*value) == letter;
}

/* A column's own cells come first, since a spreadsheet converts only those that it took for
 * numbers. */
bool sheet_settle_decimal(struct sheet *sheet, int main_column)
{
    int votes[SHEET_MAX_COLUMNS] = {0}, all = 0; /* for the point, less those for the comma */
    struct sheet_cell doubtful = {0};
    size_t doubtful_line = 0;
    struct sheet_rows rows = sheet->rows;
    const char *given = sheet->options->decimal;
    for (size_t n = 0; !given && (n < ROWS_SAMPLED || !all) && sheet_next_row(&rows, &sheet->row);
         n++)
        for (size_t i = 0; i < sheet->width && i < sheet->row.count; i++) {
            enum column_meaning meaning = sheet->columns[i].meaning;
            if (meaning > COLUMN_LAST_NUMBER)
                continue;
            char mark = sheet_decimal_mark_of(sheet->row.cells[i]);
            votes[i] += (mark == '.') - (mark == ',');
            all += (mark == '.') - (mark == ',');
            if (mark == '?' && !doubtful_line &&
                ((int)i == main_column || meaning == COLUMN_RETURN)) {
                doubtful = sheet->row.cells[i];
                doubtful_line = sheet->row.line;
            }
        }
    if (given)
        all = flag_starts_with(given, 'c') ? -1 : 1;
    for (size_t i = 0; i < sheet->width; i++)
        sheet->columns[i].decimal = (votes[i] ? votes[i] : all) < 0 ? ',' : '.';
    if (all || !doubtful_line || votes[main_column])
        return true;
    if (memchr(doubtful.text, ',', doubtful.size) || (rows.separator == ';' && sheet->width > 1))
        return error_set(sheet->error,
                         "line %zu: the mark in \"%s\" could set apart thousands or decimals: give "
                         "--decimal point or --decimal comma",
                         doubtful_line, sheet_cell_text(doubtful).text);
    sheet_note(sheet,
               "The point in \"%s\" (line %zu) was read as a decimal point; if it sets "
               "thousands apart, give --decimal comma.",
               sheet_cell_text(doubtful).text, doubtful_line);
    return true;
}

/* How well the dates read in one order. */
struct order_trial {
    size_t failures;
    double travel; /* from each date to the next: least where they run smoothly */
    int64_t last;
};

/* True if the order matters to this cell. */
static bool try_orders(struct sheet_cell cell, struct order_trial *trials)
{
    struct sheet_date dates[DATE_ORDERS];
    bool fits[DATE_ORDERS], matters = false;
    for (int i = 0; i < DATE_ORDERS; i++) {
        fits[i] = sheet_parse_date(cell, (enum date_order)i, &dates[i]);
        if (fits[i] && !dates[i].by_order)
            return false;
        matters |= fits[i];
    }
    for (int i = 0; i < DATE_ORDERS && matters; i++) {
        trials[i].failures += !fits[i];
        if (fits[i] && trials[i].last)
            trials[i].travel += fabs((double)dates[i].ns - (double)trials[i].last);
        trials[i].last = fits[i] ? dates[i].ns : trials[i].last;
    }
    return matters;
}

static bool fits_better(const struct order_trial *trial, const struct order_trial *other)
{
    return trial->failures != other->failures ? trial->failures < other->failures
                                              : 2 * trial->travel < other->travel;
}

static bool has_rival(const struct order_trial *trials, enum date_order order)
{
    for (int i = 0; i < DATE_ORDERS; i++)
        if (i != (int)order && trials[i].failures <= trials[order].failures)
            return true;
    return false;
}

void sheet_settle_dates(struct sheet *sheet, int main_column, int other_column)
{
    static const char *const WORDS[] = {"month, day, year", "day, month, year", "year, month, day"};
    const char *given = sheet->options->dates;
    if (given) {
        sheet->order = flag_starts_with(given, 'd')   ? DATE_DMY
                       : flag_starts_with(given, 'm') ? DATE_MDY
                                                      : DATE_YMD;
        return;
    }
    struct order_trial trials[DATE_ORDERS] = {0};
    struct sheet_cell example = {0};
    size_t example_line = 0;
    struct sheet_rows rows = sheet->rows;
    for (size_t n = 0; sheet_next_row(&rows, &sheet->row); n++) {
        const int columns[] = {other_column, main_column};
        for (size_t i = 0; i < COUNT_OF(columns); i++) {
            struct sheet_cell cell = sheet_cell_at(&sheet->row, columns[i]);
            if (try_orders(cell, trials) && !example_line) {
                example = cell;
                example_line = sheet->row.line;
            }
        }
        if (n >= ROWS_SAMPLED &&
            (!example_line || trials[DATE_MDY].failures != trials[DATE_DMY].failures))
            break;
    }
    if (!example_line) {
        sheet->order = DATE_ORDERS;
        return;
    }
    /* Where nothing else tells, slashes are American unless the numbers are European. */
    bool american = memchr(example.text, '/', example.size) && rows.separator != ';';
    sheet->order = american ? DATE_MDY : DATE_DMY;
    for (int i = 0; i < DATE_ORDERS; i++)
        if (fits_better(&trials[i], &trials[sheet->order]))
            sheet->order = (enum date_order)i;
    if (has_rival(trials, sheet->order))
        sheet_note(sheet,
                   "Dates such as \"%s\" (line %zu) are ambiguous, and were read as %s; "
                   "--dates dmy, mdy or ymd settles it.",
                   sheet_cell_text(example).text, example_line, WORDS[sheet->order]);
}

bool sheet_read_moment(const struct sheet *sheet, struct sheet_moment moment,
                       struct sheet_date *date)
{
    struct sheet_cell cell = sheet_cell_at(&sheet->row, moment.date);
    if (!cell.size || !sheet_parse_date(cell, sheet->order, date)) {
        *date = (struct sheet_date){.ns = SHEET_NO_TIME};
        return sheet_cell_is_blank(cell);
    }
    /* Such a date among ones that start with the year: nothing has settled its order. */
    if (date->by_order && sheet->order == DATE_ORDERS)
        return false;
    struct sheet_cell clock = sheet_cell_at(&sheet->row, moment.clock);
    int64_t ns;
    if (date->has_clock || sheet_cell_is_blank(clock))
        return true;
    if (!sheet_parse_clock(clock, &ns))
        return false;
    date->ns += ns;
    return date->has_clock = true;
}

bool sheet_read_number(const struct sheet *sheet, int column, struct sheet_number *number)
{
    return column >= 0 && sheet_parse_number(sheet_cell_at(&sheet->row, column),
                                             sheet->columns[column].decimal, number);
}

double sheet_see_return(struct return_signs *signs, struct sheet_number number, const char *given)
{
    signs->count++;
    signs->with_sign += number.is_percent;
    signs->above_one += fabs(number.value) >= 1;
    signs->below_minus_one |= number.value < -1;
    return number.is_percent && given && flag_starts_with(given, 'f') ? number.value / 100
                                                                      : number.value;
}

double sheet_settle_returns(struct sheet *sheet, int column, const struct return_signs *signs,
                            const char *flag, const char *given)
{
    const struct sheet_column *about = &sheet->columns[column];
    struct sheet_text name = sheet_column_name(sheet, column);
    if (signs->with_sign == signs->count && !given)
        return 1;
    if (given)
        return flag_starts_with(given, 'f') ? 100 : 1;
    if (2 * signs->like_fraction > signs->compared) {
        sheet_note(sheet,
                   "\"%s\" holds fractions (0.05 is 5%%), as the prices show; %s percent "
                   "overrides that.",
                   name.text, flag);
        return 100;
    }
    if (2 * signs->like_percent > signs->compared || (about->says_percent && signs->above_one))
        return 1;
    if (about->says_fraction)
        return 100;
    bool percent = about->says_percent || signs->with_sign || signs->below_minus_one ||
                   4 * signs->above_one > signs->count;
    sheet_note(sheet,
               "\"%s\" could hold fractions or percent, and was read as %s; %s fraction or "
               "%s percent settles it.",
               name.text, percent ? "percent (0.5 is 0.5%)" : "fractions (0.05 is 5%)", flag, flag);
    return percent ? 1 : 100;
}
