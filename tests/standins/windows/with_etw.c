/* with_etw PROGRAM ARGUMENTS: runs an unchanged program with etw_standin.dll loaded into it. */
#include <windows.h>

#include <stdio.h>
#include <wchar.h>

int main(void)
{
    wchar_t library[MAX_PATH + 32];
    GetModuleFileNameW(NULL, library, MAX_PATH);
    wcscpy(wcsrchr(library, L'\\'), L"\\etw_standin.dll");

    wchar_t *line = GetCommandLineW();
    line = *line == L'"' ? wcschr(line + 1, L'"') + 1 : line + wcscspn(line, L" ");
    line += wcsspn(line, L" ");
    STARTUPINFOW startup;
    GetStartupInfoW(&startup);
    PROCESS_INFORMATION child;
    if (!CreateProcessW(NULL, line, NULL, NULL, TRUE, CREATE_SUSPENDED, NULL, NULL, &startup,
                        &child)) {
        fprintf(stderr, "with_etw: cannot start the program: error %lu\n", GetLastError());
        return 99;
    }
    void *copy = VirtualAllocEx(child.hProcess, NULL, sizeof library, MEM_COMMIT, PAGE_READWRITE);
    FARPROC load = GetProcAddress(GetModuleHandleW(L"kernel32.dll"), "LoadLibraryW");
    if (!copy || !WriteProcessMemory(child.hProcess, copy, library, sizeof library, NULL) ||
        !QueueUserAPC((PAPCFUNC)(void (*)(void))load, child.hThread, (ULONG_PTR)copy)) {
        fprintf(stderr, "with_etw: cannot load the stand-in: error %lu\n", GetLastError());
        TerminateProcess(child.hProcess, 99);
    }
    ResumeThread(child.hThread);
    WaitForSingleObject(child.hProcess, INFINITE);
    DWORD code;
    GetExitCodeProcess(child.hProcess, &code);
    return (int)code;
}
