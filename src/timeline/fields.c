#include "timeline/fields.h"

#include <string.h>

#include "base/text.h"
#include "timeline/chunk.h"
#include "timeline/schema.h"

void stored_text_write(struct buffer *out, const char *text)
{
    char *room = (char *)buffer_reserve(out, RECORD_TEXT_MAX + 1);
    if (room)
        out->size += text_copy_bytes(room, RECORD_TEXT_MAX + 1, text ? text : "", SIZE_MAX) + 1;
}

const char *stored_text_read(struct cursor *in)
{
    const char *text = (const char *)in->at;
    size_t left = cursor_left(in);
    for (size_t at = 0; at < left && at <= RECORD_TEXT_MAX;) {
        if (!text[at]) {
            in->at += at + 1;
            return text;
        }
        size_t length = in->at[at] < 0x80 ? 1 : text_character_length(text + at, left - at);
        if (!length)
            break;
        at += length;
    }
    cursor_fail(in);
    return "";
}

void definition_write(struct buffer *out, const struct definition *definition)
{
    const struct schema *schema = schema_of(definition->kind);
    buffer_add_varint(out, definition->kind);
    buffer_add_varint(out, definition->id);
    for (size_t i = 0; i < schema->field_count; i++) {
        const struct field *field = &schema->fields[i];
        if (field->is_text)
            stored_text_write(out, field_text(field, definition));
        else
            buffer_add_signed(out, field_number(field, definition));
    }
}

bool definition_read(struct cursor *in, struct definition *definition)
{
    uint64_t kind = cursor_varint(in);
    uint64_t id = cursor_varint(in);
    if (id == 0 || id > UINT32_MAX)
        return cursor_fail(in);
    if (kind >= DEFINITION_KINDS)
        return false;
    *definition = (struct definition){.kind = (enum definition_kind)kind, .id = (uint32_t)id};
    const struct schema *schema = schema_of(definition->kind);
    for (size_t i = 0; i < schema->field_count; i++) {
        char *place = (char *)definition + schema->fields[i].offset;
        bool stored = cursor_left(in) > 0; /* an earlier version had fewer fields */
        if (schema->fields[i].is_text) {
            const char *text = stored ? stored_text_read(in) : "";
            memcpy(place, (const void *)&text, sizeof text);
        } else {
            int64_t number = stored ? cursor_signed(in) : UNKNOWN;
            memcpy(place, &number, sizeof number);
        }
    }
    return !in->failed;
}

void note_write(struct buffer *out, const struct note *note)
{
    buffer_add_signed(out, note->kind);
    buffer_add_signed(out, note->time_ns);
    buffer_add_signed(out, note->pid);
    buffer_add_signed(out, note->value);
    stored_text_write(out, note->text);
}

bool note_read(struct cursor *in, struct note *note)
{
    note->kind = cursor_signed(in);
    note->time_ns = cursor_signed(in);
    note->pid = cursor_signed(in);
    note->value = cursor_signed(in);
    note->text = stored_text_read(in);
    return time_is_valid(note->time_ns) ? !in->failed : cursor_fail(in);
}

void mark_write(struct buffer *out, const struct mark *mark)
{
    buffer_add_signed(out, mark->kind);
    buffer_add_signed(out, mark->start_ns);
    buffer_add_signed(out, mark->end_ns);
    buffer_add_signed(out, mark->pid);
    buffer_add_signed(out, mark->first_output_ns);
    buffer_add_signed(out, mark->tokens);
    stored_text_write(out, mark->name);
}

bool mark_read(struct cursor *in, struct mark *mark)
{
    mark->kind = cursor_signed(in);
    mark->start_ns = cursor_signed(in);
    mark->end_ns = cursor_signed(in);
    mark->pid = cursor_signed(in);
    mark->first_output_ns = cursor_signed(in);
    mark->tokens = cursor_signed(in);
    mark->name = stored_text_read(in);
    int64_t first_ns = mark->first_output_ns == UNKNOWN ? mark->start_ns : mark->first_output_ns;
    bool sound = time_is_valid(mark->start_ns) && time_is_valid(mark->end_ns) &&
                 mark->start_ns <= first_ns && first_ns <= mark->end_ns;
    return sound ? !in->failed : cursor_fail(in);
}
