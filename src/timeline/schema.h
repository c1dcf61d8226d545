/* The fields of each kind of definition, and the names of the records' enums. */
#pragma once

#include "timeline/records.h"

struct field {
    const char *name;
    bool is_text;  /* otherwise an int64_t */
    size_t offset; /* within struct definition */
    /* For a field that holds an enum, the name of each value; otherwise NULL. */
    const char *(*value_name)(int64_t value);
    bool is_address; /* shown as hexadecimal text, since not every reader of JSON has 64 bits */
};

struct schema {
    const char *name; /* such as "track" */
    const struct field *fields;
    size_t field_count;
};

const struct schema *schema_of(enum definition_kind kind);
int64_t field_number(const struct field *field, const struct definition *definition);
/* "" for NULL. */
const char *field_text(const struct field *field, const struct definition *definition);

/* A copy with its text in one allocation, for the caller to free. NULL when out of memory. */
struct definition *definition_copy(const struct definition *definition);

/* Lower-case names, such as "session_creation". "unknown" for a value from a later version. */
const char *track_kind_name(int64_t kind);
const char *track_scope_name(int64_t scope);
const char *span_kind_name(int64_t kind);
const char *span_outcome_name(int64_t outcome);
const char *span_attribution_name(int64_t attribution);
const char *span_call_name(int64_t call);
const char *note_kind_name(int64_t kind);
const char *mark_kind_name(int64_t kind);
