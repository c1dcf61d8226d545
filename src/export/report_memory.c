#include "export/report_memory.h"

#include <math.h>

#include "base/units.h"

void report_memory(struct page *page, const struct model *model)
{
    /* fmax passes over what is unknown. */
    double created = NAN, grown = NAN, for_shapes = 0;
    for (size_t i = 0; i < model->listed.count; i++) {
        const struct session_memory *memory = &model->listed.items[i]->memory;
        created = fmax(created, session_memory_at_creation(memory));
        grown = fmax(grown, session_memory_growth(memory));
        for_shapes = fmax(for_shapes, memory->bytes[ALLOCATED_FOR_NEW_SHAPES]);
    }
    struct phrase phrase = {0};
    if (!isnan(created))
        phrase_add(&phrase, "", "%s at creation", format_bytes(created).text);
    if (!isnan(grown))
        phrase_add(&phrase, ", ", "%s more in runs", format_bytes(grown).text);
    if (for_shapes > grown / 100)
        phrase_add(&phrase, " ", "(%s for new shapes)", format_bytes(for_shapes).text);
    if (!phrase.length)
        return;
    page_label(page, "memory");
    page_wrap(page, TONE_PLAIN, "%s%s", model->sessions > 1 ? "a session: up to " : "",
              phrase.text);
}

void memory_json_write(struct json *json, const struct session_memory *memory)
{
    double grown = session_memory_growth(memory);
    json_begin_object(json, "memory");
    json_number(json, "creation_bytes", session_memory_at_creation(memory));
    json_number(json, "growth_bytes", grown);
    json_number(json, "new_shapes_bytes",
                isnan(grown) ? NAN : memory->bytes[ALLOCATED_FOR_NEW_SHAPES]);
    json_end_object(json);
}
