/* A recording as columns: the rows of `inferspy export`, gathered in memory. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "api/calls.h"
#include "base/intern.h"
#include "export/records.h"

#define LATEST_S 1e9
#define BIT(column) (UINT32_C(1) << COLUMN_##column)
#define COMMON (BIT(TIME) | BIT(WALL_TIME) | BIT(PID))
#define OF_SPANS                                                                                   \
    (COMMON | BIT(SUBJECT) | BIT(TID) | BIT(SESSION) | BIT(DURATION) | BIT(OUTCOME) |              \
     BIT(ATTRIBUTION) | BIT(THREAD_CPU) | BIT(POOL_CPU) | BIT(THREAD_WAIT) | BIT(POOL_WAIT) |      \
     BIT(TEXT))

struct kind {
    const char *name;
    const char *record, *only; /* the row's `record`; and its `name`, or NULL for any */
    uint32_t columns;
};

static const struct kind kinds[] = {
    {"samples", "sample", NULL,
     COMMON | BIT(NAME) | BIT(SCOPE) | BIT(SUBJECT) | BIT(TID) | BIT(SESSION) | BIT(ID) |
         BIT(VALUE) | BIT(UNIT) | BIT(KIND)},
    {"inferences", "span", "inference", OF_SPANS | BIT(CALL) | BIT(INPUTS)},
    {"spans", "span", NULL, OF_SPANS | BIT(NAME) | BIT(CALL) | BIT(INPUTS)},
    {"operators", "operator", NULL,
     COMMON | BIT(NAME) | BIT(SUBJECT) | BIT(TID) | BIT(SESSION) | BIT(VALUE) | BIT(KIND) |
         BIT(DURATION) | BIT(OUTCOME) | BIT(TEXT)},
    {"marks", "mark", NULL,
     COMMON | BIT(NAME) | BIT(SUBJECT) | BIT(VALUE) | BIT(DURATION) | BIT(FIRST_OUTPUT)},
    {"stacks", "stack", NULL,
     COMMON | BIT(NAME) | BIT(SUBJECT) | BIT(TID) | BIT(KIND) | BIT(DURATION) | BIT(TEXT)},
    {"notes", "note", NULL, COMMON | BIT(NAME) | BIT(VALUE) | BIT(TEXT)},
};

struct gathered {
    inferspy_column shown;
    enum column column;
    bool is_number;
    ARRAY(double) numbers;
    ARRAY(const char *) texts;
};

struct inferspy_table {
    const struct kind *kind;
    struct intern_table words;
    size_t count;
    struct gathered columns[COLUMN_COUNT];
    bool failed;
};

/* strtod() would follow the program's locale, so times come from the row's own numbers. */
static double number_in(const struct row *row, enum column column)
{
    if (!row->cells[column])
        return NAN;
    if (column == COLUMN_TIME)
        return (double)row->since_start_ns / NS_PER_S;
    if (column == COLUMN_WALL_TIME)
        return (double)row->wall_ns / NS_PER_S;
    return (double)strtoll(row->cells[column], NULL, 10);
}

static bool add_cell(inferspy_table *table, struct gathered *column, const struct row *row)
{
    if (column->is_number)
        return ARRAY_PUSH(column->numbers, number_in(row, column->column));
    const char *text = row->cells[column->column], *kept = NULL;
    if (text && *text) {
        uint32_t word = intern_add(&table->words, text, strlen(text));
        if (word == INTERN_NONE)
            return false;
        kept = intern_value(&table->words, word);
    }
    return ARRAY_PUSH(column->texts, kept);
}

static void take_row(void *context, const struct row *row)
{
    inferspy_table *table = context;
    const struct kind *kind = table->kind;
    const char *name = row->cells[COLUMN_NAME];
    if (strcmp(row->cells[COLUMN_RECORD], kind->record) != 0 ||
        (kind->only && (!name || strcmp(name, kind->only) != 0)))
        return;
    for (size_t i = 0; i < table->count && !table->failed; i++)
        table->failed = !add_cell(table, &table->columns[i], row);
}

static void choose_columns(inferspy_table *table)
{
    for (enum column column = 0; column < COLUMN_COUNT; column++) {
        if (!(table->kind->columns >> column & 1))
            continue;
        table->columns[table->count++] = (struct gathered){
            .shown.name = column == COLUMN_WALL_TIME ? "wall_time_s" : row_column_name(column),
            .column = column,
            .is_number = column == COLUMN_WALL_TIME || row_column_is_number(column),
        };
    }
}

/* A column with no rows still has an array, which tells its type. */
static bool show_columns(inferspy_table *table)
{
    for (size_t i = 0; i < table->count; i++) {
        struct gathered *column = &table->columns[i];
        if (!(column->is_number ? ARRAY_RESERVE(column->numbers, 1)
                                : ARRAY_RESERVE(column->texts, 1)))
            return false;
        column->shown.rows = column->numbers.count + column->texts.count;
        column->shown.numbers = column->numbers.items;
        column->shown.texts = column->texts.items;
    }
    return true;
}

static const struct kind *kind_named(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (strcmp(kinds[i].name, name) == 0)
            return &kinds[i];
    api_fail(INFERSPY_ERROR_ARGUMENT,
             "the kinds are samples, inferences, spans, operators, marks, stacks and notes, not %s",
             name);
    return NULL;
}

inferspy_result inferspy_recording_read(const char *path, const char *kind, double from_s,
                                        double to_s, inferspy_table **table)
{
    if (!table)
        return api_fail_for_null("table");
    *table = NULL;
    if (!path || !kind)
        return api_fail_for_null(path ? "kind" : "path");
    if (!(from_s >= 0 && from_s <= LATEST_S && (to_s == 0 || (to_s > from_s && to_s <= LATEST_S))))
        return api_fail(INFERSPY_ERROR_ARGUMENT, "a range needs 0 <= from_s < to_s <= 1e9");
    const struct kind *wanted = kind_named(kind);
    if (!wanted)
        return INFERSPY_ERROR_ARGUMENT;
    inferspy_table *made = calloc(1, sizeof *made);
    if (!made)
        return api_fail_for_memory();
    made->kind = wanted;
    choose_columns(made);

    const struct export_options options = {
        .recording = path,
        .from_ns = llround(from_s * NS_PER_S),
        .to_ns = (int64_t)ceil(to_s * NS_PER_S),
        .take_row = take_row,
        .taker = made,
    };
    struct losses losses = {0};
    struct error error;
    inferspy_result result = INFERSPY_OK;
    if (!export_records(&options, &losses, &error))
        result = api_fail(INFERSPY_ERROR_FILE, "%s", error.text);
    else if (made->failed || !show_columns(made))
        result = api_fail_for_memory();
    if (result)
        inferspy_table_destroy(made);
    else
        *table = made;
    return result;
}

const inferspy_column *inferspy_table_column_at(const inferspy_table *table, size_t index)
{
    return table && index < table->count ? &table->columns[index].shown : NULL;
}

const inferspy_column *inferspy_table_column(const inferspy_table *table, const char *name)
{
    for (size_t i = 0; table && name && i < table->count; i++)
        if (strcmp(table->columns[i].shown.name, name) == 0)
            return &table->columns[i].shown;
    return NULL;
}

void inferspy_table_destroy(inferspy_table *table)
{
    if (!table)
        return;
    for (size_t i = 0; i < table->count; i++) {
        free(table->columns[i].numbers.items);
        free((void *)table->columns[i].texts.items);
    }
    intern_free(&table->words);
    free(table);
}
