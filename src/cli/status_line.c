#include "cli/status_line.h"

#include <stdio.h>

#include "os/file.h"

/* The last row is fenced off from scrolling, so the program's output never mixes with the line. */
#define SAVE_CURSOR "\0337"
#define RESTORE_CURSOR "\0338"
#define SCROLL_ALL_ROWS SAVE_CURSOR "\033[r" RESTORE_CURSOR
#define MAKE_ROOM_BELOW "\033D\033[A"
#define ERASE_ROW "\033[%d;1H\033[2K"

void status_line_show(struct status_line *line, const char *text)
{
    int rows = os_terminal_rows(stderr);
    if (rows != line->rows)
        status_line_hide(line);
    if (rows < 3 || !os_terminal_is_ours(stderr))
        return;
    line->rows = rows;
    /* One write, so that nothing can come between saving the cursor and restoring it. */
    char drawing[1024];
    snprintf(drawing, sizeof drawing,
             SCROLL_ALL_ROWS MAKE_ROOM_BELOW SAVE_CURSOR "\033[1;%dr\033[0m" ERASE_ROW
                                                         "\033[2m%.*s" RESTORE_CURSOR,
             rows - 1, rows, (int)min_i64(os_terminal_columns(stderr) - 1, 512), text);
    fputs(drawing, stderr);
}

void status_line_hide(struct status_line *line)
{
    if (line->rows)
        fprintf(stderr, SCROLL_ALL_ROWS SAVE_CURSOR ERASE_ROW RESTORE_CURSOR, line->rows);
    line->rows = 0;
}
