#include "etw_world.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct session *sessions;
static HANDLE mutex, capture;

void world_lock(void)
{
    WaitForSingleObject(mutex, INFINITE);
}

void world_unlock(void)
{
    ReleaseMutex(mutex);
}

uint16_t world_take_cpus(void)
{
    LONG programs = sessions ? InterlockedIncrement((LONG *)(sessions + WORLD_SESSIONS)) - 1 : 0;
    return (uint16_t)(programs % (63 / PROGRAM_CPUS) * PROGRAM_CPUS);
}

bool has_fault(const char *word)
{
    const char *faults = getenv("ETW_STANDIN_FAULTS");
    const char *found = faults ? strstr(faults, word) : NULL;
    return found && found[strlen(word)] == ' ';
}

static HANDLE open_named_by(const wchar_t *variable, DWORD access)
{
    const wchar_t *path = _wgetenv(variable);
    return path ? CreateFileW(path, access, FILE_SHARE_READ | FILE_SHARE_WRITE, NULL, OPEN_ALWAYS,
                              0, NULL)
                : NULL;
}

void log_call(const char *format, ...)
{
    char line[2048];
    va_list arguments;
    va_start(arguments, format);
    DWORD size = (DWORD)vsnprintf(line, sizeof line - 1, format, arguments);
    va_end(arguments);
    line[size++] = '\n';
    HANDLE log = open_named_by(L"ETW_STANDIN_LOG", FILE_APPEND_DATA);
    if (log) {
        WriteFile(log, line, size, &size, NULL);
        CloseHandle(log);
    }
}

void replace(const wchar_t *library, const char *name, void (*replacement)(void))
{
    /* jmp [rip], then the address. Wine's own function is never needed again. */
    uint8_t jump[14] = {0xFF, 0x25};
    memcpy(jump + 6, &replacement, sizeof replacement);
    void *function = (void *)GetProcAddress(LoadLibraryW(library), name);
    DWORD protection;
    if (!function || !VirtualProtect(function, sizeof jump, PAGE_EXECUTE_READWRITE, &protection))
        abort();
    memcpy(function, jump, sizeof jump);
    VirtualProtect(function, sizeof jump, protection, &protection);
}

struct enabled_provider *find_provider(struct session *session, const GUID *guid)
{
    for (size_t i = 0; session->is_running && i < session->provider_count; i++)
        if (IsEqualGUID(&session->providers[i].guid, guid))
            return &session->providers[i];
    return NULL;
}

int64_t ticks_now(void)
{
    LARGE_INTEGER now;
    QueryPerformanceCounter(&now);
    return now.QuadPart;
}

const char *event_name_in(const uint8_t *schema)
{
    for (schema += 2; *schema++ & 0x80;) /* its size, then its tags */
        continue;
    return (const char *)schema;
}

static bool wants(struct session *session, const struct stored_event *event, ULONG kernel_flag)
{
    if (kernel_flag)
        return session->is_running && session->kernel_flags & kernel_flag;
    const struct enabled_provider *provider = find_provider(session, &event->provider);
    ULONGLONG keywords = event->descriptor.Keyword;
    return provider && (!provider->level || event->descriptor.Level <= provider->level) &&
           (!keywords || !provider->keywords || keywords & provider->keywords);
}

void publish(struct stored_event event, ULONG kernel_flag, const void *traits, const void *schema,
             const void *payload)
{
    event.size =
        (sizeof event + event.traits_size + event.schema_size + event.payload_size + 7) & ~7U;
    uint8_t *bytes = calloc(1, event.size), *at = bytes;
    const void *parts[] = {&event, traits, schema, payload};
    size_t sizes[] = {sizeof event, event.traits_size, event.schema_size, event.payload_size};
    for (size_t i = 0; i < ARRAYSIZE(parts); at += sizes[i++])
        if (sizes[i])
            memcpy(at, parts[i], sizes[i]);

    world_lock();
    DWORD written;
    if (capture)
        WriteFile(capture, bytes, event.size, &written, NULL);
    for (size_t i = 0; sessions && i < WORLD_SESSIONS; i++) {
        struct session *session = &sessions[i];
        if (!wants(session, &event, kernel_flag))
            continue;
        bool is_stop = schema && strcmp(event_name_in(schema), "EvaluationStop") == 0;
        if (session->written + event.size > SESSION_BYTES ||
            (is_stop && has_fault("lose-a-stop") && !session->events_lost)) {
            session->events_lost++;
            continue;
        }
        memcpy(session->bytes + session->written, bytes, event.size);
        session->written += event.size;
    }
    world_unlock();
    free(bytes);
}

/* For a program to import, so that Windows loads this DLL with it. */
__declspec(dllexport) int etw_standin_is_loaded = 1;

BOOL WINAPI DllMain(HINSTANCE instance, DWORD reason, void *reserved)
{
    (void)instance, (void)reserved;
    if (reason != DLL_PROCESS_ATTACH)
        return TRUE;
    mutex = CreateMutexW(NULL, FALSE, L"etw-standin");
    capture = open_named_by(L"ETW_STANDIN_CAPTURE", FILE_APPEND_DATA);
    HANDLE file = open_named_by(L"ETW_STANDIN", GENERIC_READ | GENERIC_WRITE);
    if (file) {
        HANDLE mapping = CreateFileMappingW(file, NULL, PAGE_READWRITE, 0,
                                            WORLD_SESSIONS * sizeof *sessions + sizeof(LONG), NULL);
        sessions = MapViewOfFile(mapping, FILE_MAP_WRITE, 0, 0, 0);
        if (!sessions)
            return FALSE;
        replace_controller_calls();
    }
    replace_provider_calls();
    kernel_watch_threads();
    return TRUE;
}
