/* Gives each distinct series of bytes a number, counting from 0. One that is all zeros is empty. */
#pragma once

#include "base/array.h"
#include "base/map.h"

#define INTERN_NONE UINT32_MAX

struct interned;

struct intern_table {
    struct map by_hash;
    ARRAY(struct interned *) list;
    size_t bytes; /* in all of its values */
};

/* INTERN_NONE if it is not there. */
uint32_t intern_find(const struct intern_table *table, const void *bytes, size_t size);
/* Adds a copy of what is not there yet. INTERN_NONE when out of memory. */
uint32_t intern_add(struct intern_table *table, const void *bytes, size_t size);
/* It is followed by a NUL, and lasts as long as the table. */
const char *intern_value(const struct intern_table *table, uint32_t number);
void intern_free(struct intern_table *table);
