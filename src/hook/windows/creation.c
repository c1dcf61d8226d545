/*
 * Sees processes and threads being created, by replacing entries of the modules' import tables. An
 * entry is known by the address in it, so the name of the API set that it came through does not
 * matter. kernel32.dll passes these calls on to kernelbase.dll through a table of its own, which
 * also catches callers that used GetProcAddress.
 */
#include "hook/trace.h"
#include "hook/windows/hook.h"

enum function {
    PROCESS_W,
    PROCESS_A,
    PROCESS_AS_USER_W,
    PROCESS_AS_USER_A,
    THREAD,
    EXIT, /* wrapped only when operators are wanted */
    FUNCTIONS,
};

enum library {
    KERNEL32,
    KERNELBASE,
    LIBRARIES,
};

static uintptr_t originals[LIBRARIES][FUNCTIONS];

/* The A and W forms differ only in what their pointers point to. */
#define PROCESS_PARAMETERS                                                                         \
    const void *program, void *line, void *process_security, void *thread_security, BOOL inherit,  \
        DWORD flags, void *environment, const void *folder, void *startup,                         \
        PROCESS_INFORMATION *child
#define PROCESS_ARGUMENTS(flags)                                                                   \
    program, line, process_security, thread_security, inherit, flags, environment, folder,         \
        startup, child
#define THREAD_PARAMETERS                                                                          \
    void *security, SIZE_T stack, LPTHREAD_START_ROUTINE body, void *argument, DWORD flags,        \
        DWORD *id
#define THREAD_ARGUMENTS security, stack, body, argument, flags, id

/* False inside another wrapper, which then does the work. */
static bool enter_wrapper(void)
{
    if (platform_thread_word(WORD_IN_WRAPPER))
        return false;
    platform_set_thread_word(WORD_IN_WRAPPER, 1);
    return true;
}

static void leave_wrapper(void)
{
    platform_set_thread_word(WORD_IN_WRAPPER, 0);
}

static BOOL create_process(enum library library, enum function function, HANDLE user,
                           PROCESS_PARAMETERS)
{
    DWORD error = GetLastError();
    bool is_outermost = enter_wrapper();
    struct lobby *lobby = is_outermost && child ? handover_open_lobby() : NULL;
    DWORD held = lobby ? flags | CREATE_SUSPENDED : flags;
    uintptr_t original = originals[library][function];

    SetLastError(error);
    BOOL created =
        function == PROCESS_W || function == PROCESS_A
            ? ((BOOL(WINAPI *)(PROCESS_PARAMETERS))original)(PROCESS_ARGUMENTS(held))
            : ((BOOL(WINAPI *)(HANDLE, PROCESS_PARAMETERS))original)(user, PROCESS_ARGUMENTS(held));
    error = GetLastError();

    if (lobby && created && child->hThread) {
        handover_invite(lobby, child);
        if (held != flags)
            ResumeThread(child->hThread);
    }
    if (lobby)
        UnmapViewOfFile(lobby);
    if (is_outermost)
        leave_wrapper();
    SetLastError(error);
    return created;
}

static HANDLE create_thread(enum library library, THREAD_PARAMETERS)
{
    bool is_for_pool = pool_is_entered() && enter_wrapper();
    HANDLE thread =
        ((HANDLE(WINAPI *)(THREAD_PARAMETERS))originals[library][THREAD])(THREAD_ARGUMENTS);
    if (is_for_pool) {
        DWORD error = GetLastError();
        if (thread)
            pool_thread_started((int32_t)GetThreadId(thread));
        leave_wrapper();
        SetLastError(error);
    }
    return thread;
}

static void exit_process(enum library library, UINT code)
{
    profile_files_exiting();
    ((void(WINAPI *)(UINT))originals[library][EXIT])(code);
}

/* clang-format off */
#define DEFINE_WRAPPERS(library) \
    static BOOL WINAPI process_w_##library(PROCESS_PARAMETERS) \
    { return create_process(library, PROCESS_W, NULL, PROCESS_ARGUMENTS(flags)); } \
    static BOOL WINAPI process_a_##library(PROCESS_PARAMETERS) \
    { return create_process(library, PROCESS_A, NULL, PROCESS_ARGUMENTS(flags)); } \
    static BOOL WINAPI as_user_w_##library(HANDLE user, PROCESS_PARAMETERS) \
    { return create_process(library, PROCESS_AS_USER_W, user, PROCESS_ARGUMENTS(flags)); } \
    static BOOL WINAPI as_user_a_##library(HANDLE user, PROCESS_PARAMETERS) \
    { return create_process(library, PROCESS_AS_USER_A, user, PROCESS_ARGUMENTS(flags)); } \
    static HANDLE WINAPI thread_##library(THREAD_PARAMETERS) \
    { return create_thread(library, THREAD_ARGUMENTS); } \
    static void WINAPI exit_##library(UINT code) \
    { exit_process(library, code); }
DEFINE_WRAPPERS(KERNEL32)
DEFINE_WRAPPERS(KERNELBASE)

#define LIST_WRAPPERS(library) [library] = { \
    (any_function)process_w_##library, (any_function)process_a_##library, \
    (any_function)as_user_w_##library, (any_function)as_user_a_##library, \
    (any_function)thread_##library, (any_function)exit_##library}
static const any_function wrappers[LIBRARIES][FUNCTIONS] = {
    LIST_WRAPPERS(KERNEL32), LIST_WRAPPERS(KERNELBASE)
};
/* clang-format on */

void creation_start(void)
{
    static const wchar_t *const files[LIBRARIES] = {L"kernel32.dll", L"kernelbase.dll"};
    static const char *const names[FUNCTIONS] = {"CreateProcessW",       "CreateProcessA",
                                                 "CreateProcessAsUserW", "CreateProcessAsUserA",
                                                 "CreateThread",         "ExitProcess"};
    for (size_t library = 0; library < LIBRARIES; library++) {
        HMODULE module = GetModuleHandleW(files[library]);
        for (size_t function = 0; function < FUNCTIONS; function++)
            originals[library][function] = module_export(module, names[function]);
        if (!profile_is_wanted())
            originals[library][EXIT] = 0;
    }
}

static void wrap_slot(void *base, uint32_t place)
{
    uintptr_t *slot = (uintptr_t *)((char *)base + place);
    for (size_t library = 0; library < LIBRARIES; library++) {
        for (size_t function = 0; function < FUNCTIONS; function++) {
            if (*slot && *slot == originals[library][function])
                platform_patch(slot, (uintptr_t)wrappers[library][function]);
        }
    }
}

void creation_wrap_imports(const struct pe_image *image)
{
    pe_visit_import_slots(image, wrap_slot, (void *)image->bytes);
}
