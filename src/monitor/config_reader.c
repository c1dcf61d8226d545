/* Walks a YAML document along the schema, so an alias that loops leads no deeper than that. */
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "monitor/config_document.h"
#include "monitor/config_hints.h"
#include "monitor/config_schema.h"

#define MAX_TEXT_BYTES 4096
#define MAX_SECTION_KEYS 32
#define MAX_MERGES 1000

struct reader {
    struct config *config;
    yaml_document_t document;
    struct error *error;
    int merges;
};

/* One value, and where it goes. */
struct slot {
    const struct key *key;
    const yaml_node_t *node;
    void *field;
    const char *name; /* as in "process.metrics" */
    int line;         /* of its key */
};

static int line_of(const yaml_node_t *node)
{
    return (int)node->start_mark.line + 1;
}

PRINTF_LIKE(3, 4) static bool fail(const struct reader *reader, int line, const char *format, ...)
{
    char text[sizeof reader->error->text];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    return error_set(reader->error, "%s:%d: %s", reader->config->path, line, text);
}

static const yaml_node_t *node_at(struct reader *reader, int index)
{
    return yaml_document_get_node(&reader->document, index);
}

/* NULL for a list or a section. */
static const char *text_of(const yaml_node_t *node)
{
    return node->type == YAML_SCALAR_NODE ? (const char *)node->data.scalar.value : NULL;
}

static bool is_null(const yaml_node_t *node)
{
    const char *text = text_of(node);
    return text && node->data.scalar.style == YAML_PLAIN_SCALAR_STYLE &&
           (!*text || strcmp(text, "~") == 0 || config_same_word(text, "null"));
}

/* Values. */

static const char *scalar(const struct reader *reader, const struct slot *slot)
{
    const char *text = text_of(slot->node);
    int line = line_of(slot->node);
    if (!text)
        fail(reader, line, "%s takes one value, not a %s; put quotes round text that has [ or {",
             slot->name, slot->node->type == YAML_SEQUENCE_NODE ? "list" : "section");
    else if (!*text || is_null(slot->node))
        fail(reader, slot->line, "%s has no value; give it one, or remove it", slot->name);
    else if (slot->node->data.scalar.length >= MAX_TEXT_BYTES)
        fail(reader, line, "%s is longer than %d bytes", slot->name, MAX_TEXT_BYTES - 1);
    else {
        size_t length = 0;
        while ((unsigned char)text[length] >= ' ')
            length++;
        if (length == slot->node->data.scalar.length)
            return text;
        fail(reader, line,
             "%s holds a control character or a line break; write it on one line, and a Windows "
             "path in single quotes",
             slot->name);
    }
    return NULL;
}

static bool read_word(const struct reader *reader, const struct slot *slot,
                      const struct key_word *words, int *value)
{
    const char *text = scalar(reader, slot);
    if (!text)
        return false;
    for (const struct key_word *word = words; word->name; word++)
        if (config_same_word(text, word->name)) {
            *value = word->value;
            return true;
        }
    struct error hint;
    config_hint_for_word(text, words, &hint);
    return fail(reader, line_of(slot->node), "%s cannot be '%.80s'; %s", slot->name, text,
                hint.text);
}

static bool read_switch(const struct reader *reader, const struct slot *slot)
{
    static const struct key_word words[] = {{"true", 1}, {"false", 0}, {"yes", 1}, {"no", 0},
                                            {"on", 1},   {"off", 0},   {0}};
    int value = 0;
    bool read = read_word(reader, slot, words, &value);
    *(bool *)slot->field = value;
    return read;
}

/* YAML lets digits be grouped with underscores. Returns what follows the number. */
static const char *parse_number(const char *text, double *number)
{
    char digits[64], *end;
    size_t length = 0;
    const char *rest = text;
    for (; *rest && strchr("0123456789+-._eE", *rest) && length < sizeof digits - 1; rest++)
        if (*rest != '_')
            digits[length++] = *rest;
    digits[length] = '\0';
    *number = strtod(digits, &end);
    return length && !*end ? rest : text;
}

static bool read_number(const struct reader *reader, const struct slot *slot)
{
    const struct key *key = slot->key;
    const char *text = scalar(reader, slot);
    if (!text)
        return false;
    double number;
    const char *rest = parse_number(text, &number);
    bool is_whole = key->kind == KEY_WHOLE;
    if (*rest || number < key->low || number > key->high || (is_whole && number != floor(number)))
        return fail(reader, line_of(slot->node),
                    "%s takes a %snumber from %.10g to %.10g, not '%.80s'%s", slot->name,
                    is_whole ? "whole " : "", key->low, key->high, text,
                    rest == text || !*rest ? ""
                    : *rest == ','         ? "; write it without a comma"
                                           : "; write the number alone, with no unit");
    if (is_whole)
        *(int *)slot->field = (int)number;
    else
        *(double *)slot->field = number;
    return true;
}

static bool is_absolute(const char *path)
{
    return *path == '/' || *path == '\\' || (*path && path[1] == ':');
}

static bool read_text(const struct reader *reader, const struct slot *slot, const char **kept)
{
    const char *text = scalar(reader, slot), *path = reader->config->path;
    if (!text)
        return false;
    struct error cause;
    if (slot->key->check_text && !slot->key->check_text(text, &cause))
        return fail(reader, line_of(slot->node), "%s%s %s", slot->name,
                    text_starts_with(cause.text, "takes ") ? "" : ":", cause.text);
    bool is_relative = slot->key->kind == KEY_PATH && !is_absolute(text);
    int folder_length = is_relative ? (int)(text_file_name(path) - path) : 0;
    *kept = config_keep(reader->config, "%.*s%s", folder_length, path, text);
    return *kept || error_no_memory(reader->error);
}

/* Lists. One value stands for a list of one. */

static size_t item_count(const yaml_node_t *node)
{
    if (node->type != YAML_SEQUENCE_NODE)
        return 1;
    return (size_t)(node->data.sequence.items.top - node->data.sequence.items.start);
}

static struct slot item_at(struct reader *reader, struct slot list, size_t index)
{
    if (list.node->type == YAML_SEQUENCE_NODE) {
        list.node = node_at(reader, list.node->data.sequence.items.start[index]);
        list.line = line_of(list.node);
    }
    return list;
}

static bool fits(const struct reader *reader, const struct slot *slot, size_t count, size_t most)
{
    return count <= most ||
           fail(reader, slot->line, "%s takes at most %zu items, not %zu", slot->name, most, count);
}

static bool read_set(struct reader *reader, const struct slot *slot)
{
    unsigned *set = slot->field;
    *set = 0;
    for (size_t i = 0; i < item_count(slot->node); i++) {
        struct slot item = item_at(reader, *slot, i);
        int value = 0;
        if (!read_word(reader, &item, slot->key->words, &value))
            return false;
        *set |= (unsigned)value;
    }
    return true;
}

static bool read_words(struct reader *reader, const struct slot *slot)
{
    struct config_words *words = slot->field;
    if (!fits(reader, slot, item_count(slot->node), CONFIG_MAX_WORDS))
        return false;
    for (words->count = 0; words->count < item_count(slot->node); words->count++) {
        struct slot item = item_at(reader, *slot, words->count);
        if (!read_text(reader, &item, &words->items[words->count]))
            return false;
    }
    return true;
}

/* No message quotes a value: these hold secrets. */
static bool read_pairs(struct reader *reader, const struct slot *slot)
{
    struct config_pairs *pairs = slot->field;
    if (slot->node->type != YAML_MAPPING_NODE)
        return fail(reader, slot->line, "%s takes names with values, as in {name: value}",
                    slot->name);
    const yaml_node_pair_t *items = slot->node->data.mapping.pairs.start;
    size_t count = (size_t)(slot->node->data.mapping.pairs.top - items);
    if (!fits(reader, slot, count, CONFIG_MAX_WORDS))
        return false;
    for (pairs->count = 0; pairs->count < count; pairs->count++) {
        struct slot name = *slot, value = *slot;
        name.node = node_at(reader, items[pairs->count].key);
        value.node = node_at(reader, items[pairs->count].value);
        name.line = value.line = line_of(name.node);
        if (!read_text(reader, &name, &pairs->items[pairs->count].name) ||
            !read_text(reader, &value, &pairs->items[pairs->count].value))
            return false;
    }
    return true;
}

/* Sections. */

// NOLINTBEGIN(misc-no-recursion): bounded by the schema's depth, and by CONFIG_MAX_DEPTH merges

/* The entries of one section, by their keys' places in the schema. */
struct entries {
    const yaml_node_pair_t *pairs[MAX_SECTION_KEYS];
    const yaml_node_t *origins[MAX_SECTION_KEYS];
};

static bool gather_pair(struct reader *reader, const struct slot *section,
                        const yaml_node_pair_t *pair, struct entries *entries)
{
    const yaml_node_t *name_node = node_at(reader, pair->key);
    const char *name = text_of(name_node);
    if (!name)
        return fail(reader, line_of(name_node), "a key in %s is not a word; remove its brackets",
                    section->name);
    const struct key *keys = section->key->keys;
    size_t index = 0;
    while (keys[index].name && strcmp(keys[index].name, name) != 0)
        index++;
    if (!keys[index].name) {
        struct error hint;
        config_hint_for_key(name, keys, &hint);
        return fail(reader, line_of(name_node), "unknown key '%.80s' in %s; %s", name,
                    section->name, hint.text);
    }
    if (!entries->pairs[index]) {
        entries->pairs[index] = pair;
        entries->origins[index] = section->node;
    } else if (entries->origins[index] == section->node && entries->pairs[index] != pair) {
        return fail(reader, line_of(name_node),
                    "'%s' is given twice in %s, first on line %d; keep one", name, section->name,
                    line_of(node_at(reader, entries->pairs[index]->key)));
    }
    return true;
}

static bool is_merge(struct reader *reader, const yaml_node_pair_t *pair)
{
    const char *name = text_of(node_at(reader, pair->key));
    return name && strcmp(name, "<<") == 0;
}

static bool refuse_as_section(const struct reader *reader, const struct slot *section)
{
    const char *text = text_of(section->node), *first = section->key->keys[0].name;
    if (text && strchr(text, ':'))
        return fail(reader, line_of(section->node), "%s takes keys; put a space after the colon",
                    section->name);
    if (text && section->key->kind == KEY_SECTIONS)
        return fail(reader, line_of(section->node), "%s takes keys, as in \"- %s: %.80s\"",
                    section->name, first, text);
    return fail(reader, line_of(section->node), "%s takes keys such as \"%s:\", not %s",
                section->name, first, text ? "one value" : "a list; remove the dashes");
}

/* A section's own keys come before those that "<<" merges in, and the first of each is kept. */
static bool gather(struct reader *reader, const struct slot *section, int depth,
                   struct entries *entries)
{
    if (is_null(section->node))
        return true;
    if (section->node->type != YAML_MAPPING_NODE)
        return refuse_as_section(reader, section);
    const yaml_node_pair_t *first = section->node->data.mapping.pairs.start;
    const yaml_node_pair_t *end = section->node->data.mapping.pairs.top;
    for (const yaml_node_pair_t *pair = first; pair < end; pair++)
        if (!is_merge(reader, pair) && !gather_pair(reader, section, pair, entries))
            return false;
    for (const yaml_node_pair_t *pair = first; pair < end; pair++) {
        if (!is_merge(reader, pair))
            continue;
        struct slot merged = *section;
        merged.node = node_at(reader, pair->value);
        for (size_t i = 0; i < item_count(merged.node); i++) {
            if (depth == CONFIG_MAX_DEPTH || ++reader->merges > MAX_MERGES)
                return fail(
                    reader, line_of(node_at(reader, pair->key)),
                    "merges go more than %d deep, or number more than %d; write the keys out",
                    CONFIG_MAX_DEPTH, MAX_MERGES);
            struct slot item = item_at(reader, merged, i);
            if (!gather(reader, &item, depth + 1, entries))
                return false;
        }
    }
    return true;
}

static bool read_value(struct reader *reader, const struct slot *slot);

static bool read_section(struct reader *reader, const struct slot *section)
{
    struct entries entries = {0};
    if (!gather(reader, section, 0, &entries))
        return false;
    /* Every key is under "monitoring", so messages leave that out. */
    bool is_top = section->key == &config_schema || section->key == config_schema.keys;
    for (size_t i = 0; section->key->keys[i].name; i++) {
        if (!entries.pairs[i])
            continue;
        const struct key *key = &section->key->keys[i];
        char name[128];
        snprintf(name, sizeof name, "%.90s%s%.30s", is_top ? "" : section->name, is_top ? "" : ".",
                 key->name);
        const struct slot slot = {key, node_at(reader, entries.pairs[i]->value),
                                  (char *)section->field + key->offset, name,
                                  line_of(node_at(reader, entries.pairs[i]->key))};
        if (!read_value(reader, &slot))
            return false;
    }
    struct error cause;
    if (!section->key->finish || section->key->finish(reader->config, section->field, &cause))
        return true;
    return fail(reader, section->line, "%s: %s", section->name, cause.text);
}

static bool read_sections(struct reader *reader, const struct slot *slot)
{
    size_t *count = slot->field, wanted = is_null(slot->node) ? 0 : item_count(slot->node);
    if (!fits(reader, slot, wanted, slot->key->items.most))
        return false;
    for (*count = 0; *count < wanted; ++*count) {
        struct slot item = item_at(reader, *slot, *count);
        item.field = (char *)slot->field + slot->key->items.offset + *count * slot->key->items.size;
        if (!read_section(reader, &item))
            return false;
    }
    return true;
}

static bool read_value(struct reader *reader, const struct slot *slot)
{
    struct config *config = reader->config;
    const struct config_place place = {(size_t)((char *)slot->field - (char *)config), slot->line};
    if (!slot->key->keys && !ARRAY_PUSH(config->places, place))
        return error_no_memory(reader->error);
    switch (slot->key->kind) {
    case KEY_SECTION:
        return read_section(reader, slot);
    case KEY_SECTIONS:
        return read_sections(reader, slot);
    case KEY_SWITCH:
        return read_switch(reader, slot);
    case KEY_WHOLE:
    case KEY_NUMBER:
        return read_number(reader, slot);
    case KEY_TEXT:
    case KEY_PATH:
        return read_text(reader, slot, slot->field);
    case KEY_CHOICE:
        return read_word(reader, slot, slot->key->words, slot->field);
    case KEY_SET:
        return read_set(reader, slot);
    case KEY_WORDS:
        return read_words(reader, slot);
    case KEY_PAIRS:
        return read_pairs(reader, slot);
    }
    return false;
}

// NOLINTEND(misc-no-recursion)

bool config_read_yaml(struct config *config, const char *text, size_t size, struct error *error)
{
    struct reader reader = {.config = config, .error = error};
    if (!config_document_load(&reader.document, config->path, text, size, error))
        return false;
    const yaml_node_t *root = yaml_document_get_root_node(&reader.document);
    /* An empty file is more likely a mount or a template gone wrong than a wish for the defaults.
     */
    bool read = root && !is_null(root)
                    ? read_section(&reader, &(struct slot){&config_schema, root, config,
                                                           config_schema.name, line_of(root)})
                    : fail(&reader, 1, "the file is empty; begin it with \"monitoring:\"");
    yaml_document_delete(&reader.document);
    return read;
}
