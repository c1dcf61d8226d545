#include "os/windows/windows.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "base/utf16.h"

wchar_t *windows_wide(const char *text)
{
    size_t capacity = strlen(text) + 1;
    wchar_t *wide = malloc(capacity * sizeof *wide);
    if (wide)
        utf16_from_text(wide, capacity, text);
    return wide;
}

char *windows_narrow(const wchar_t *text)
{
    size_t length = wcslen(text);
    char *narrow = malloc(UTF16_TEXT_BYTES(length));
    if (narrow)
        utf16_to_text(narrow, UTF16_TEXT_BYTES(length), text, length);
    return narrow;
}

void windows_copy_text(char *out, size_t capacity, const wchar_t *text)
{
    char *narrow = windows_narrow(text);
    text_copy(out, capacity, narrow ? narrow : "");
    free(narrow);
}

struct windows_message windows_message(DWORD code)
{
    struct windows_message message;
    wchar_t words[200];
    DWORD flags =
        FORMAT_MESSAGE_FROM_SYSTEM | FORMAT_MESSAGE_IGNORE_INSERTS | FORMAT_MESSAGE_MAX_WIDTH_MASK;
    DWORD length = FormatMessageW(flags, NULL, code, 0, words, COUNT_OF(words), NULL);
    while (length && wcschr(L" .\r\n", words[length - 1]))
        length--;
    words[length] = L'\0';
    if (length)
        windows_copy_text(message.text, sizeof message.text, words);
    else
        snprintf(message.text, sizeof message.text, "error %lu", code);
    return message;
}

void (*windows_function(const wchar_t *library, const char *name))(void)
{
    HMODULE module = LoadLibraryExW(library, NULL, LOAD_LIBRARY_SEARCH_SYSTEM32);
    return module ? (void (*)(void))GetProcAddress(module, name) : NULL;
}

void windows_close(HANDLE *handle)
{
    if (*handle && *handle != INVALID_HANDLE_VALUE)
        CloseHandle(*handle);
    *handle = NULL;
}

const char *windows_wine_version(void)
{
    const char *(*version)(void) =
        (const char *(*)(void))windows_function(L"ntdll.dll", "wine_get_version");
    return version ? version() : NULL;
}
