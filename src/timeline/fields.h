/* The stored form of text, definitions, notes and marks. Text that is read points into the bytes.
 */
#pragma once

#include "base/buffer.h"
#include "timeline/records.h"

/* Takes NULL too. Repairs invalid UTF-8, and cuts at RECORD_TEXT_MAX bytes. */
void stored_text_write(struct buffer *out, const char *text);
/* "" if the cursor fails, which it does on text that is too long or not UTF-8. */
const char *stored_text_read(struct cursor *in);

void definition_write(struct buffer *out, const struct definition *definition);
/* False if the cursor fails, and for a kind from a later version. */
bool definition_read(struct cursor *in, struct definition *definition);

void note_write(struct buffer *out, const struct note *note);
bool note_read(struct cursor *in, struct note *note);

void mark_write(struct buffer *out, const struct mark *mark);
bool mark_read(struct cursor *in, struct mark *mark);
