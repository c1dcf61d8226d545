#include "os/windows/console.h"

#include <io.h>

#include "os/file.h"
#include "os/windows/windows.h"

static UINT inherited_code_page;

void console_use_utf8(void)
{
    inherited_code_page = GetConsoleOutputCP();
    if (inherited_code_page)
        SetConsoleOutputCP(CP_UTF8);
}

void console_restore(void)
{
    if (inherited_code_page)
        SetConsoleOutputCP(inherited_code_page);
    inherited_code_page = 0;
}

static COORD window_size(FILE *stream)
{
    HANDLE console = (HANDLE)_get_osfhandle(_fileno(stream));
    CONSOLE_SCREEN_BUFFER_INFO screen;
    DWORD mode;
    if (!GetConsoleMode(console, &mode) || !GetConsoleScreenBufferInfo(console, &screen))
        return (COORD){0};
    if (!(mode & ENABLE_VIRTUAL_TERMINAL_PROCESSING) &&
        !SetConsoleMode(console, mode | ENABLE_VIRTUAL_TERMINAL_PROCESSING))
        return (COORD){0};
    /* Wine's console accepts the mode, and then prints the codes as text. */
    if (windows_wine_version())
        return (COORD){0};
    return (COORD){(SHORT)(screen.srWindow.Right - screen.srWindow.Left + 1),
                   (SHORT)(screen.srWindow.Bottom - screen.srWindow.Top + 1)};
}

int os_terminal_columns(FILE *stream)
{
    return window_size(stream).X;
}

int os_terminal_rows(FILE *stream)
{
    return window_size(stream).Y;
}

bool os_terminal_is_ours(FILE *stream)
{
    (void)stream;
    return true; /* a console has no background jobs */
}
