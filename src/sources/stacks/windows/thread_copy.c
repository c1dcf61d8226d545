#include "sources/stacks/windows/thread_copy.h"

#include <stdlib.h>

#define STATE_CHANGE_RIGHTS (STANDARD_RIGHTS_REQUIRED | 1) /* THREAD_STATE_ALL_ACCESS */

enum {
    STATE_SUSPEND,
    STATE_RESUME
};

typedef LONG NTAPI state_creation(HANDLE *, ACCESS_MASK, void *, HANDLE, ULONG64);
typedef LONG NTAPI state_change(HANDLE, HANDLE, int, void *, SIZE_T, ULONG64);

/* From Windows 11 on. A suspension made with these ends with its handle, even if we are killed. */
static state_creation *create_state;
static state_change *change_state;

/* Held while a thread is suspended. */
static SRWLOCK suspension = SRWLOCK_INIT;

/* This program's exit would stop the sampling thread wherever it is. */
static void await_resumption(void)
{
    AcquireSRWLockExclusive(&suspension);
}

static BOOL WINAPI prepare_suspensions(INIT_ONCE *once, void *argument, void **result)
{
    (void)once, (void)argument, (void)result;
    create_state = (state_creation *)windows_function(L"ntdll.dll", "NtCreateThreadStateChange");
    change_state = (state_change *)windows_function(L"ntdll.dll", "NtChangeThreadState");
    atexit(await_resumption);
    return TRUE;
}

static bool copy_suspended(HANDLE process, HANDLE thread, struct thread_copy *copy)
{
    copy->registers = (CONTEXT){.ContextFlags = CONTEXT_CONTROL};
    copy->registers.ContextFlags |= CONTEXT_INTEGER;
    /* Suspension takes a moment, and this waits for it. */
    if (!GetThreadContext(thread, &copy->registers))
        return false;
#ifdef __aarch64__
    copy->stack_address = copy->registers.Sp;
#else
    copy->stack_address = copy->registers.Rsp;
#endif
    const void *top = (const void *)(uintptr_t)copy->stack_address;
    MEMORY_BASIC_INFORMATION region;
    SIZE_T size = 0;
    if (VirtualQueryEx(process, top, &region, sizeof region)) {
        uint64_t used = (uintptr_t)region.BaseAddress + region.RegionSize - copy->stack_address;
        ReadProcessMemory(process, top, copy->stack,
                          (SIZE_T)min_i64((int64_t)used, sizeof copy->stack), &size);
    }
    copy->stack_size = size;
    return true;
}

bool thread_copy_take(HANDLE process, int32_t tid, struct thread_copy *copy)
{
    static INIT_ONCE once = INIT_ONCE_STATIC_INIT;
    InitOnceExecuteOnce(&once, prepare_suspensions, NULL, NULL);
    DWORD rights = THREAD_SUSPEND_RESUME | THREAD_GET_CONTEXT;
    HANDLE thread = OpenThread(rights | THREAD_SET_INFORMATION, FALSE, (DWORD)tid), state = NULL;
    if (!thread && !(thread = OpenThread(rights, FALSE, (DWORD)tid)))
        return false;
    if (!create_state || !change_state ||
        create_state(&state, STATE_CHANGE_RIGHTS, NULL, thread, 0) < 0)
        state = NULL;

    /* Nothing should come between the suspension and its end, however busy the machine is. */
    int priority = GetThreadPriority(GetCurrentThread());
    SetThreadPriority(GetCurrentThread(), THREAD_PRIORITY_TIME_CRITICAL);
    AcquireSRWLockExclusive(&suspension);
    bool copied = false;
    if (state && change_state(state, thread, STATE_SUSPEND, NULL, 0, 0) >= 0) {
        copied = copy_suspended(process, thread, copy);
        change_state(state, thread, STATE_RESUME, NULL, 0, 0);
    } else if (SuspendThread(thread) != (DWORD)-1) {
        copied = copy_suspended(process, thread, copy);
        ResumeThread(thread);
    }
    ReleaseSRWLockExclusive(&suspension);
    SetThreadPriority(GetCurrentThread(), priority);
    windows_close(&state);
    windows_close(&thread);
    SetLastError(ERROR_SUCCESS);
    return copied;
}
