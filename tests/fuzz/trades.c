/* A table of trades and perhaps a benchmark, through the score and each of its outputs. */
#include <string.h>

#include "base/buffer.h"
#include "fuzz.h"
#include "trades/from_files.h"
#include "trades/outputs.h"

static void write_score(const struct tracker *tracker, const struct sheet_notes *notes,
                        bool is_annual)
{
    const struct trade_settings settings = {is_annual ? 1000 : 0, is_annual ? 252 : 0, 1, true};
    const struct trade_origin origin = {"input", (const char *const *)notes->lines.items,
                                        notes->lines.count};
    struct trade_score score = {0};
    struct buffer text = {0};
    struct json *json = json_create_in(&text, false);
    REQUIRE(json && trade_score_make(&score, tracker, &settings));
    trades_write_text(fuzz_sink(), &score, &origin);
    trades_write_html(fuzz_sink(), &score, &origin);
    json_begin_object(json, NULL);
    trades_write_json(json, &score, &origin);
    json_end_object(json);
    json_end_line(json);
    json_destroy(json);
    fuzz_require_json(text.bytes, text.size);
    buffer_free(&text);
    trade_score_free(&score);
}

bool fuzz_trades(const uint8_t *bytes, size_t size)
{
    if (!size)
        return false;
    unsigned flags = bytes[0];
    const struct sheet_options options = {.skip_bad_rows = flags & 1 ? "" : NULL,
                                          .dates = flags & 2 ? "dmy" : NULL,
                                          .decimal = flags & 4 ? "comma" : NULL,
                                          .returns = flags & 8 ? "fraction" : NULL};
    const uint8_t *table = bytes + 1, *end = bytes + size, *split = memchr(table, '\f', size - 1);
    struct tracker tracker = {0};
    struct sheet_notes notes = {0};
    struct error error;
    const char *path = fuzz_file(table, (size_t)((split ? split : end) - table));
    bool is_sound = tracker_import_trades(&tracker, path, &options, &notes, &error);
    if (is_sound && split) {
        path = fuzz_file(split + 1, (size_t)(end - split - 1));
        is_sound = tracker_import_benchmark(&tracker, path, &options, &notes, &error);
    }
    if (is_sound)
        write_score(&tracker, &notes, flags & 16);
    sheet_notes_free(&notes);
    tracker_free(&tracker);
    return is_sound;
}
