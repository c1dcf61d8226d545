#include "os/child.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/buffer.h"
#include "base/command_line.h"
#include "base/text.h"
#include "os/clock.h"
#include "os/thread.h"
#include "os/windows/console.h"
#include "os/windows/windows.h"

#define PATH_UNITS 4096

#ifndef ERROR_ELEVATION_REQUIRED
#define ERROR_ELEVATION_REQUIRED 740
#endif

struct os_child {
    PROCESS_INFORMATION process;
    bool started;
};

void os_children_are_workers(void)
{
    /* Here inferspy keeps its streams in any case. */
}

/* Looks for one spelling of the name: in this folder and then on the PATH, as cmd.exe does. */
static bool search(const wchar_t *name, const wchar_t *extension, wchar_t found[PATH_UNITS])
{
    static wchar_t folders[32768 + 2] = L".;";
    wchar_t spelled[PATH_UNITS];
    if (wcslen(name) + wcslen(extension) >= PATH_UNITS)
        return false;
    wcscpy(spelled, name);
    wcscat(spelled, extension);
    if (!GetEnvironmentVariableW(L"PATH", folders + 2, COUNT_OF(folders) - 2))
        folders[2] = L'\0';
    const wchar_t *where = wcspbrk(name, L"\\/:")                  ? L"."
                           : NeedCurrentDirectoryForExePathW(name) ? folders
                                                                   : folders + 2;
    DWORD length = SearchPathW(where, spelled, NULL, PATH_UNITS, found, NULL);
    return length && length < PATH_UNITS && !(GetFileAttributesW(found) & FILE_ATTRIBUTE_DIRECTORY);
}

enum os_launch os_find_program(const char *name, char *path, size_t capacity, struct error *error)
{
    /* The bare name is last: npm, for one, puts a shell script beside npm.cmd. */
    static const wchar_t *const extensions[] = {L".exe", L".com", L".bat", L".cmd", L""};
    wchar_t *wide = windows_wide(name);
    wchar_t found[PATH_UNITS];
    bool exists = false;
    for (size_t i = 0; wide && *wide && !exists && i < COUNT_OF(extensions); i++)
        exists = search(wide, extensions[i], found);
    free(wide);
    char *narrow = exists ? windows_narrow(found) : NULL;
    exists = narrow && (size_t)snprintf(path, capacity, "%s", narrow) < capacity;
    free(narrow);
    if (exists)
        return LAUNCH_OK;
    error_set(error, "%s: command not found", name);
    return LAUNCH_NOT_FOUND;
}

/*
 * The program's arguments exactly as the user typed them: the end of our own command line. Each
 * program splits its line by rules of its own, cmd.exe above all, so splitting and joining again
 * would not be safe.
 */
static wchar_t *command_line_for(const char *path, char **arguments)
{
    size_t count = 0;
    while (arguments[count])
        count++;
    char *own = windows_narrow(GetCommandLineW());
    if (!own)
        return NULL;
    struct buffer line = {0};
    const char *extension = strrchr(text_file_name(path), '.');
    /* cmd.exe runs a batch file, and must find it by its name on the line. */
    bool is_batch =
        extension && (_stricmp(extension, ".bat") == 0 || _stricmp(extension, ".cmd") == 0);
    const char *tail = command_line_tail(own, is_batch ? count - 1 : count);
    if (is_batch) {
        buffer_add(&line, "\"", 1);
        buffer_add_text(&line, path);
        buffer_add(&line, "\" ", 2);
    }
    buffer_add(&line, tail, strlen(tail) + 1);
    wchar_t *wide = line.failed ? NULL : windows_wide((const char *)line.bytes);
    buffer_free(&line);
    free(own);
    return wide;
}

static volatile LONG was_interrupted;

/* The console sends these to the child too. We stay, to print the report when it has gone. */
static BOOL WINAPI outlast_child(DWORD event)
{
    InterlockedExchange(&was_interrupted, 1);
    /* Returning from the others would end this process at once; Windows allows a few seconds. */
    if (event != CTRL_C_EVENT && event != CTRL_BREAK_EVENT)
        Sleep(INFINITE);
    return TRUE;
}

enum os_launch os_child_create(const char *path, char **arguments, struct os_child **created,
                               struct error *error)
{
    struct os_child *child = calloc(1, sizeof *child);
    wchar_t *program = windows_wide(path), *line = command_line_for(path, arguments);
    STARTUPINFOW startup;
    GetStartupInfoW(&startup); /* so it gets the window settings and descriptors that we got */
    DWORD cause = ERROR_OUTOFMEMORY;
    if (child && program && line)
        cause = CreateProcessW(program, line, NULL, NULL, TRUE, CREATE_SUSPENDED, NULL, NULL,
                               &startup, &child->process)
                    ? 0
                    : GetLastError();
    free(program);
    free(line);
    if (!cause) {
        SetConsoleCtrlHandler(outlast_child, TRUE);
        *created = child;
        return LAUNCH_OK;
    }
    free(child);
    if (cause == ERROR_ELEVATION_REQUIRED)
        error_set(error, "cannot run %s: it needs an administrator, so start inferspy as one",
                  path);
    else if (cause == ERROR_BAD_EXE_FORMAT)
        error_set(error, "cannot run %s: it is no Windows program; name its interpreter before it",
                  path);
    else
        error_set(error, "cannot run %s: %s", path, windows_message(cause).text);
    return cause == ERROR_OUTOFMEMORY ? LAUNCH_FAILED : LAUNCH_NOT_EXECUTABLE;
}

int32_t os_child_pid(const struct os_child *child)
{
    return (int32_t)child->process.dwProcessId;
}

enum os_launch os_child_start(struct os_child *child, struct error *error)
{
    console_restore();
    child->started = ResumeThread(child->process.hThread) != (DWORD)-1;
    if (child->started)
        return LAUNCH_OK;
    error_set(error, "cannot start the program: %s", windows_message(GetLastError()).text);
    return LAUNCH_FAILED;
}

enum os_child_state os_child_wait(struct os_child *child, int64_t deadline_ns,
                                  struct os_ending *ending)
{
    DWORD patience_ms = deadline_ns == OS_FOREVER
                            ? INFINITE
                            : (DWORD)(max_i64(0, deadline_ns - os_clock_ns()) / NS_PER_MS);
    if (WaitForSingleObject(child->process.hProcess, patience_ms) == WAIT_TIMEOUT)
        return CHILD_RUNNING;
    console_use_utf8();
    DWORD code = 0;
    GetExitCodeProcess(child->process.hProcess, &code);
    *ending = (struct os_ending){.code = code, .was_interrupted = was_interrupted};
    return CHILD_ENDED;
}

void os_suspend(void)
{
    /* Windows has no Ctrl-Z, so os_child_wait() never asks for this. */
}

void os_child_destroy(struct os_child *child)
{
    if (!child)
        return;
    if (!child->started)
        TerminateProcess(child->process.hProcess, EXIT_FAILURE);
    CloseHandle(child->process.hThread);
    CloseHandle(child->process.hProcess);
    free(child);
}

int os_end_like(const struct os_ending *ending)
{
    return (int)(uint32_t)ending->code;
}
