#include "export/rows.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/display.h"
#include "base/json.h"
#include "os/clock.h"
#include "timeline/schema.h"

/* An escape is at most four times as long as its character. */
#define SHOWN_BYTES (4 * RECORD_TEXT_MAX + 1)
#define QUOTED_BYTES (2 * SHOWN_BYTES + 4)
#define CSV_COLUMNS (COLUMN_TEXT + 1)

enum cell_kind {
    CELL_WORD, /* our own, which needs no quotes */
    CELL_NUMBER,
    CELL_TEXT, /* from outside */
};

static const struct {
    const char *name;
    enum cell_kind kind;
} columns[COLUMN_COUNT] = {
    [COLUMN_RECORD] = {"record", CELL_WORD},
    [COLUMN_TIME] = {"time_s", CELL_NUMBER},
    [COLUMN_WALL_TIME] = {"wall_time", CELL_WORD},
    [COLUMN_NAME] = {"name", CELL_TEXT},
    [COLUMN_SCOPE] = {"scope", CELL_WORD},
    [COLUMN_SUBJECT] = {"subject", CELL_TEXT},
    [COLUMN_PID] = {"pid", CELL_NUMBER},
    [COLUMN_TID] = {"tid", CELL_NUMBER},
    [COLUMN_SESSION] = {"session", CELL_NUMBER},
    [COLUMN_ID] = {"id", CELL_NUMBER},
    [COLUMN_VALUE] = {"value", CELL_NUMBER},
    [COLUMN_UNIT] = {"unit", CELL_TEXT},
    [COLUMN_KIND] = {"kind", CELL_WORD},
    [COLUMN_DURATION] = {"duration_ns", CELL_NUMBER},
    [COLUMN_OUTCOME] = {"outcome", CELL_WORD},
    [COLUMN_CALL] = {"call", CELL_WORD},
    [COLUMN_ATTRIBUTION] = {"attribution", CELL_WORD},
    [COLUMN_THREAD_CPU] = {"thread_cpu_ns", CELL_NUMBER},
    [COLUMN_POOL_CPU] = {"pool_cpu_ns", CELL_NUMBER},
    [COLUMN_THREAD_WAIT] = {"thread_wait_ns", CELL_NUMBER},
    [COLUMN_POOL_WAIT] = {"pool_wait_ns", CELL_NUMBER},
    [COLUMN_INPUTS] = {"inputs", CELL_TEXT},
    [COLUMN_TEXT] = {"text", CELL_TEXT},
    [COLUMN_FIRST_OUTPUT] = {"first_output_ns", CELL_NUMBER},
};

struct rows {
    FILE *stream;
    struct json *json; /* NULL for CSV */
    row_taker *take;   /* in place of both */
    void *taker;
    char shown[SHOWN_BYTES];
    char line[COLUMN_COUNT * QUOTED_BYTES];
};

const char *row_column_name(enum column column)
{
    return columns[column].name;
}

bool row_column_is_number(enum column column)
{
    return columns[column].kind == CELL_NUMBER;
}

/* Writes at least `width` digits, and returns their end. snprintf() would be most of an export. */
static char *put_digits(char *out, uint64_t value, int width)
{
    char reversed[20];
    int count = 0;
    for (; value || count < width; value /= 10)
        reversed[count++] = (char)('0' + value % 10);
    while (count)
        *out++ = reversed[--count];
    *out = '\0';
    return out;
}

/* Starts a cell with the sign of `value`, if it has one. */
static char *start_number(struct row *row, enum column column, int64_t value, uint64_t *magnitude)
{
    char *out = row->storage[column];
    row->cells[column] = out;
    *magnitude = value < 0 ? 0 - (uint64_t)value : (uint64_t)value;
    *out = '-';
    return out + (value < 0);
}

void row_set_integer(struct row *row, enum column column, int64_t value)
{
    uint64_t magnitude;
    char *out = start_number(row, column, value, &magnitude);
    put_digits(out, magnitude, 1);
}

void row_set_known(struct row *row, enum column column, int64_t value)
{
    if (value >= 0)
        row_set_integer(row, column, value);
}

static void set_wall_time(struct row *row, int64_t wall_ns)
{
    struct os_date date;
    char *out = row->storage[COLUMN_WALL_TIME];
    bool is_known = wall_ns >= 0 && os_date_of(wall_ns, &date);
    row->cells[COLUMN_WALL_TIME] = is_known ? out : NULL;
    if (!is_known)
        return;
    const int parts[] = {date.year, date.month, date.day, date.hour, date.minute, date.second};
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        out = put_digits(out, (uint64_t)parts[i], 2);
        *out++ = "--T::."[i];
    }
    memcpy(put_digits(out, (uint64_t)(wall_ns % NS_PER_S), 9), "Z", sizeof "Z");
}

void row_set_times(struct row *row, int64_t since_start_ns, int64_t wall_ns)
{
    uint64_t ns;
    char *out = start_number(row, COLUMN_TIME, since_start_ns, &ns);
    out = put_digits(out, ns / NS_PER_S, 1);
    *out++ = '.';
    put_digits(out, ns % NS_PER_S, 9);
    set_wall_time(row, wall_ns);
    row->since_start_ns = since_start_ns;
    row->wall_ns = wall_ns;
}

struct rows *rows_create(FILE *stream, enum row_format format)
{
    struct rows *rows = calloc(1, sizeof *rows);
    if (!rows)
        return NULL;
    rows->stream = stream;
    rows->json = format == ROWS_JSONL ? json_create(stream, false) : NULL;
    if (format == ROWS_JSONL && !rows->json) {
        free(rows);
        return NULL;
    }
    for (enum column column = 0; format == ROWS_CSV && column < CSV_COLUMNS; column++)
        fprintf(stream, "%s%c", columns[column].name, column + 1 < CSV_COLUMNS ? ',' : '\n');
    return rows;
}

struct rows *rows_create_in(struct buffer *out)
{
    struct rows *rows = calloc(1, sizeof *rows);
    if (!rows)
        return NULL;
    rows->json = json_create_in(out, false);
    if (rows->json)
        return rows;
    free(rows);
    return NULL;
}

struct rows *rows_create_calling(row_taker *take, void *context)
{
    struct rows *rows = calloc(1, sizeof *rows);
    if (rows) {
        rows->take = take;
        rows->taker = context;
    }
    return rows;
}

void rows_destroy(struct rows *rows)
{
    if (rows)
        json_destroy(rows->json);
    free(rows);
}

static char *put_quoted(struct rows *rows, char *out, const char *text)
{
    display_text(rows->shown, sizeof rows->shown, text);
    *out++ = '"';
    /* A spreadsheet runs a cell that starts like a formula, quoted or not. */
    char first = rows->shown[strspn(rows->shown, " ")];
    if (first && strchr("=+-@", first))
        *out++ = '\'';
    for (const char *next = rows->shown; *next; next++) {
        if (*next == '"')
            *out++ = '"';
        *out++ = *next;
    }
    *out++ = '"';
    return out;
}

static void write_csv(struct rows *rows, const struct row *row)
{
    char *out = rows->line;
    for (enum column column = 0; column < CSV_COLUMNS; column++) {
        const char *cell = row->cells[column];
        if (cell && *cell && columns[column].kind == CELL_TEXT) {
            out = put_quoted(rows, out, cell);
        } else {
            while (cell && *cell)
                *out++ = *cell++;
        }
        *out++ = column + 1 < CSV_COLUMNS ? ',' : '\n';
    }
    fwrite(rows->line, 1, (size_t)(out - rows->line), rows->stream);
}

static void write_json(struct json *json, const struct row *row)
{
    json_begin_object(json, NULL);
    for (enum column column = 0; column < COLUMN_COUNT; column++) {
        const char *cell = row->cells[column];
        if (!cell || !*cell)
            continue;
        if (columns[column].kind == CELL_NUMBER)
            json_digits(json, columns[column].name, cell);
        else
            json_text(json, columns[column].name, cell);
    }
    json_end_object(json);
    json_end_line(json);
}

void rows_write(struct rows *rows, const struct row *row)
{
    if (rows->take)
        rows->take(rows->taker, row);
    else if (rows->json)
        write_json(rows->json, row);
    else
        write_csv(rows, row);
}

static void put_address(struct json *json, const char *key, uint64_t address)
{
    char text[20];
    snprintf(text, sizeof text, "0x%" PRIx64, address);
    json_text(json, key, text);
}

void rows_write_definition(struct rows *rows, const struct definition *definition)
{
    struct json *json = rows->json;
    if (!json)
        return;
    const struct schema *schema = schema_of(definition->kind);
    json_begin_object(json, NULL);
    json_text(json, "record", schema->name);
    json_integer(json, "id", definition->id);
    for (size_t i = 0; i < schema->field_count; i++) {
        const struct field *field = &schema->fields[i];
        if (field->is_text)
            json_text(json, field->name, field_text(field, definition));
        else if (field->is_address)
            put_address(json, field->name, (uint64_t)field_number(field, definition));
        else if (field->value_name)
            json_text(json, field->name, field->value_name(field_number(field, definition)));
        else
            json_known(json, field->name, field_number(field, definition));
    }
    json_end_object(json);
    json_end_line(json);
}
