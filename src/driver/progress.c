#include "driver/progress.h"

#include <math.h>

#include "os/file.h"

static int drawable_columns(void)
{
    int columns = os_terminal_columns(stderr);
    return columns > 0 && os_terminal_is_ours(stderr) ? columns : 0;
}

void progress_show(const char *label, double fraction, const char *detail)
{
    static const char full[] = "####################", empty[] = "....................";
    int columns = drawable_columns(), width = (int)sizeof full - 1;
    if (!columns)
        return;
    fraction = fmin(fmax(fraction, 0), 1);
    int done = (int)(fraction * width);
    char line[256];
    snprintf(line, sizeof line, "[%.*s%.*s] %3.0f%%  %s  %s", done, full, width - done, empty,
             100 * fraction, label, detail);
    fprintf(stderr, "\r%.*s\033[K", columns - 1, line);
    fflush(stderr);
}

void progress_hide(void)
{
    if (drawable_columns())
        fputs("\r\033[K", stderr);
    fflush(stderr);
}
