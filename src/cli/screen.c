#include "cli/screen.h"

#include <stdio.h>
#include <string.h>

#include "os/file.h"

#define BORROW "\033[?1049h"
#define GIVE_BACK "\033[?1049l"
#define HOME "\033[H"
#define ERASE_REST_OF_ROW "\033[K"
#define ERASE_BELOW "\033[J"

int screen_rows(void)
{
    /* The cursor rests on the last row, so that nothing scrolls. */
    return os_terminal_columns(stderr) > 0 ? (int)max_i64(os_terminal_rows(stderr) - 1, 0) : 0;
}

void screen_show(struct screen *screen, const struct buffer *lines)
{
    int rows = screen_rows();
    if (!rows || !os_terminal_is_ours(stderr))
        return;
    /* One write that goes over the old text, with no clearing first, does not flicker. */
    struct buffer drawing = {0};
    buffer_add_text(&drawing, screen->is_shown ? HOME : BORROW HOME);
    for (size_t i = 0; i < lines->size && rows; i++) {
        if (lines->bytes[i] == '\n') {
            buffer_add_text(&drawing, ERASE_REST_OF_ROW "\r");
            rows--;
        }
        buffer_add(&drawing, &lines->bytes[i], 1);
    }
    buffer_add_text(&drawing, ERASE_BELOW);
    if (!drawing.failed && !lines->failed) {
        fwrite(drawing.bytes, 1, drawing.size, stderr);
        screen->is_shown = true;
    }
    buffer_free(&drawing);
}

void screen_hide(struct screen *screen)
{
    if (screen->is_shown)
        fputs(GIVE_BACK, stderr);
    screen->is_shown = false;
}
