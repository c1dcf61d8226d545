/* The flags that settle what a file leaves open. */
#include <string.h>

#include "trades/sheet.h"

static const struct {
    const char *word;
    enum column_meaning meaning;
    bool of_benchmark;
} MEANINGS[] = {
    {"pnl|profit", COLUMN_PNL, false},
    {"return|pnl_percent", COLUMN_RETURN, false},
    {"strategy", COLUMN_STRATEGY, false},
    {"symbol", COLUMN_SYMBOL, false},
    {"entry_time", COLUMN_ENTRY_TIME, false},
    {"exit_time", COLUMN_EXIT_TIME, false},
    {"fee", COLUMN_FEE, false},
    {"swap", COLUMN_SWAP, false},
    {"ignore", COLUMN_OTHER, false},
    {"benchmark_time", COLUMN_TIME, true},
    {"benchmark_price", COLUMN_PRICE, true},
    {"benchmark_return", COLUMN_RETURN, true},
};

bool sheet_next_named(const char **list, struct named_column *named)
{
    if (!*list)
        return false;
    const char *at = *list + strspn(*list, " ");
    struct sheet_cell word = {at, strcspn(at, "=,")};
    if (at[word.size] != '=')
        return false;
    at += word.size + 1;
    struct sheet_cell name = {at, strcspn(at, ",")};
    for (size_t i = 0; i < COUNT_OF(MEANINGS) && name.size; i++)
        if (sheet_cell_is(word, MEANINGS[i].word)) {
            *named = (struct named_column){MEANINGS[i].meaning, MEANINGS[i].of_benchmark, name};
            *list = at + name.size + (at[name.size] == ',');
            return true;
        }
    return false;
}

static bool check_choice(const char *flag, const char *value, const char *choices,
                         struct error *error)
{
    if (!value || sheet_cell_is((struct sheet_cell){value, strlen(value)}, choices))
        return true;
    return error_set(error, "%s takes %s, not \"%s\"", flag, choices, value);
}

bool sheet_options_check(const struct sheet_options *options, struct error *error)
{
    const char *list = options->columns;
    for (struct named_column named; sheet_next_named(&list, &named);)
        continue;
    if (list && *list)
        return error_set(error,
                         "--columns takes MEANING=HEADER,... and not \"%s\". The meanings are pnl, "
                         "return, strategy, symbol, entry_time, exit_time, fee, swap, ignore, "
                         "benchmark_time, benchmark_price and benchmark_return",
                         list);
    return check_choice("--returns", options->returns, "percent|fraction", error) &&
           check_choice("--benchmark-returns", options->benchmark_returns, "percent|fraction",
                        error) &&
           check_choice("--dates", options->dates, "dmy|mdy|ymd", error) &&
           check_choice("--decimal", options->decimal, "point|comma", error) &&
           check_choice("--profit", options->profit, "net|gross", error);
}
