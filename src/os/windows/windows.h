/* The Windows API, and what every use of it needs: UTF-16 text, error messages and time units. */
#pragma once

#include <windows.h>

#include "base/common.h"

#define NS_PER_FILETIME 100

static inline int64_t windows_filetime(FILETIME time)
{
    return (int64_t)((uint64_t)time.dwHighDateTime << 32 | time.dwLowDateTime);
}

/* Both give a copy for the caller to free, or NULL when out of memory. A lone surrogate, which a
 * file's name may hold, survives the round trip. */
wchar_t *windows_wide(const char *text);
char *windows_narrow(const wchar_t *text);

/* As valid UTF-8, cut to fit. */
void windows_copy_text(char *out, size_t capacity, const wchar_t *text);

struct windows_message {
    char text[256];
};

/* The system's words for an error code. */
struct windows_message windows_message(DWORD code);

/* A function of a DLL in the system folder, or NULL. Cast it to its real type. */
void (*windows_function(const wchar_t *library, const char *name))(void);

/* Takes NULL and INVALID_HANDLE_VALUE, and leaves NULL behind. */
void windows_close(HANDLE *handle);

/* Wine's version, or NULL on Windows itself. */
const char *windows_wine_version(void);
