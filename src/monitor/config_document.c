#include "monitor/config_document.h"

#include <stdio.h>
#include <string.h>

/* By a part of libyaml's message. The first that fits is given. */
static const struct {
    const char *problem, *fix;
} fixes[] = {
    {"tab character", "indent with spaces"},
    {"cannot start any token", "indent with spaces, not tabs, and put quotes round text that "
                               "begins with @, % or `"},
    {"escape", "put a Windows path in single quotes, or in none"},
    {"hexdecimal", "put a Windows path in single quotes, or in none"},
    {"mapping values are not allowed",
     "check the indentation, and that the key on the line before has its colon"},
    {"expected ':'", "write a colon and a space after the key"},
    {"expected ',' or ']'", "close the [, and put commas between its items"},
    {"expected ',' or '}'", "close the {, and put commas between its items"},
    {"expected key", "indent the keys of one section alike, and put quotes round an address that "
                     "begins with ["},
    {"expected '-'", "indent the items of one list alike"},
    {"end of stream", "close the quotes"},
    {"undefined alias", "put &NAME on an earlier value, or quotes round text that begins with *"},
    {"alphabetic or numeric", "put quotes round text that begins with * or &"},
};

static bool refuse_encoding(const yaml_parser_t *parser, const char *path, const char *text,
                            size_t size, struct error *error)
{
    int line = 1;
    for (size_t i = 0; i < parser->problem_offset && i < size; i++)
        line += text[i] == '\n';
    return error_set(error, "%s:%d: %s; save the file as UTF-8 text", path, line, parser->problem);
}

static bool refuse(const yaml_parser_t *parser, const char *path, const char *text, size_t size,
                   struct error *error)
{
    if (parser->error == YAML_MEMORY_ERROR || !parser->problem)
        return error_no_memory(error);
    if (parser->error == YAML_READER_ERROR)
        return refuse_encoding(parser, path, text, size, error);
    const char *fix = "check the indentation, the brackets and the quotes";
    for (size_t i = COUNT_OF(fixes); i-- > 0;)
        if (strstr(parser->problem, fixes[i].problem))
            fix = fixes[i].fix;
    char context[160] = "";
    if (parser->context && parser->context_mark.line != parser->problem_mark.line)
        snprintf(context, sizeof context, " %.100s from line %d", parser->context,
                 (int)parser->context_mark.line + 1);
    return error_set(error, "%s:%d: not valid YAML: %s%s; %s", path,
                     (int)parser->problem_mark.line + 1, parser->problem, context, fix);
}

/* Before anything is built: libyaml's time grows with the square of the depth and the anchors. */
static bool check_limits(yaml_parser_t *parser, const char *path, const char *text, size_t size,
                         struct error *error)
{
    for (int depth = 0, nodes = 0, documents = 0;;) {
        yaml_event_t event;
        if (!yaml_parser_parse(parser, &event))
            return refuse(parser, path, text, size, error);
        yaml_event_type_t type = event.type;
        int line = (int)event.start_mark.line + 1;
        bool is_blank = type == YAML_SCALAR_EVENT && !event.data.scalar.length;
        yaml_event_delete(&event);
        if (type == YAML_STREAM_END_EVENT)
            return true;
        bool opens = type == YAML_MAPPING_START_EVENT || type == YAML_SEQUENCE_START_EVENT;
        bool is_node = opens || type == YAML_SCALAR_EVENT || type == YAML_ALIAS_EVENT;
        depth += opens - (type == YAML_MAPPING_END_EVENT || type == YAML_SEQUENCE_END_EVENT);
        nodes += is_node;
        documents += type == YAML_DOCUMENT_START_EVENT;
        if (depth > CONFIG_MAX_DEPTH)
            return error_set(error, "%s:%d: nested more than %d deep", path, line,
                             CONFIG_MAX_DEPTH);
        if (nodes > CONFIG_MAX_NODES)
            return error_set(error, "%s:%d: more than %d keys and values", path, line,
                             CONFIG_MAX_NODES);
        if (documents > 1 && is_node && !is_blank)
            return error_set(error, "%s:%d: a second document; remove the --- before it", path,
                             line);
    }
}

static bool begin(yaml_parser_t *parser, const char *text, size_t size, struct error *error)
{
    if (!yaml_parser_initialize(parser))
        return error_no_memory(error);
    yaml_parser_set_input_string(parser, (const unsigned char *)text, size);
    return true;
}

bool config_document_load(yaml_document_t *document, const char *path, const char *text,
                          size_t size, struct error *error)
{
    yaml_parser_t parser;
    if (!begin(&parser, text, size, error))
        return false;
    bool is_sound = check_limits(&parser, path, text, size, error);
    yaml_parser_delete(&parser);
    if (!is_sound || !begin(&parser, text, size, error))
        return false;
    bool loaded = yaml_parser_load(&parser, document) || refuse(&parser, path, text, size, error);
    yaml_parser_delete(&parser);
    return loaded;
}
