#include "hook/windows/invite.h"

#include <string.h>

#define PAGE_BYTES 4096
_Static_assert(sizeof(struct invitation) <= PAGE_BYTES, "an invitation is found as a lone page");

/* The token calls of advapi32.dll would load that DLL into every program. */
NTSYSAPI LONG NTAPI NtOpenProcessToken(HANDLE process, ACCESS_MASK access, HANDLE *token);
NTSYSAPI LONG NTAPI NtQueryInformationToken(HANDLE token, TOKEN_INFORMATION_CLASS kind, void *out,
                                            ULONG capacity, ULONG *size);

/* ProcessMachineTypeInfo and PROCESS_MACHINE_INFORMATION, of Windows 11. */
#define MACHINE_TYPE_INFO 9
struct machine_information {
    USHORT machine, reserved;
    DWORD attributes;
};

/* Bits of the PROCESS_MITIGATION_*_POLICY structures, each of which is one DWORD. */
#define SIGNED_BY_MICROSOFT_OR_STORE 0x3
#define GUARD_SUPPRESSES_EXPORTS_OR_IS_STRICT 0x6
#define FILTERS_EXPORT_OR_IMPORT_TABLES 0x15

bool module_open(HMODULE module, struct pe_image *image)
{
    const IMAGE_DOS_HEADER *start = (const void *)module;
    if (!start || start->e_magic != IMAGE_DOS_SIGNATURE)
        return false;
    const IMAGE_NT_HEADERS *headers = (const void *)((const char *)start + start->e_lfanew);
    return pe_open(image, start, headers->OptionalHeader.SizeOfImage);
}

uintptr_t module_export(HMODULE module, const char *name)
{
    struct pe_image image;
    uint32_t place = module_open(module, &image) ? pe_export(&image, name) : 0;
    return place ? (uintptr_t)module + place : 0;
}

/* 0 before Windows 11, where all 64-bit processes are of one kind. */
static USHORT machine_of(HANDLE process)
{
    struct machine_information information = {0};
    /* Wine lacks the function. */
    typedef BOOL WINAPI query(HANDLE process, int kind, void *out, DWORD size);
    query *ask =
        (query *)module_export(GetModuleHandleW(L"kernelbase.dll"), "GetProcessInformation");
    if (ask)
        ask(process, MACHINE_TYPE_INFO, &information, sizeof information);
    return information.machine;
}

static DWORD policy_of(HANDLE process, PROCESS_MITIGATION_POLICY policy)
{
    DWORD flags = 0;
    return GetProcessMitigationPolicy(process, policy, &flags, sizeof flags) ? flags : 0;
}

union token_sid {
    SID_AND_ATTRIBUTES entry;
    char room[sizeof(SID_AND_ATTRIBUTES) + SECURITY_MAX_SID_SIZE];
};

struct identity {
    union token_sid user;
    DWORD session, integrity, is_app_container;
};

static bool read_identity(HANDLE process, struct identity *identity)
{
    *identity = (struct identity){.integrity = SECURITY_MANDATORY_MEDIUM_RID};
    HANDLE token = NULL;
    if (NtOpenProcessToken(process, TOKEN_QUERY, &token) < 0)
        return false;
    ULONG size = 0;
    union token_sid label;
    bool known = NtQueryInformationToken(token, TokenUser, &identity->user, sizeof identity->user,
                                         &size) >= 0;
    NtQueryInformationToken(token, TokenSessionId, &identity->session, sizeof(DWORD), &size);
    NtQueryInformationToken(token, TokenIsAppContainer, &identity->is_app_container, sizeof(DWORD),
                            &size);
    if (NtQueryInformationToken(token, TokenIntegrityLevel, &label, sizeof label, &size) >= 0)
        identity->integrity = ((const SID *)label.entry.Sid)->SubAuthority[0];
    CloseHandle(token);
    return known;
}

static bool is_same_sid(const SID *sid, const SID *other)
{
    return sid->SubAuthorityCount == other->SubAuthorityCount &&
           memcmp(sid, other,
                  offsetof(SID, SubAuthority) + sid->SubAuthorityCount * sizeof(DWORD)) == 0;
}

/* Such a process could not open the lobby. */
static enum refusal_kind judge_identity(HANDLE process)
{
    struct identity own, other;
    if (!read_identity(GetCurrentProcess(), &own) || !read_identity(process, &other) ||
        !is_same_sid(own.user.entry.Sid, other.user.entry.Sid) || own.session != other.session)
        return REFUSAL_OTHER_USER;
    bool is_lowered =
        other.integrity < own.integrity && other.integrity < SECURITY_MANDATORY_MEDIUM_RID;
    return is_lowered || other.is_app_container ? REFUSAL_SANDBOX : REFUSAL_NONE;
}

/* Trying anyway could end such a process, or show an error box. */
static enum refusal_kind judge(HANDLE process)
{
    BOOL is_32_bit = FALSE;
    if (!IsWow64Process(process, &is_32_bit))
        return REFUSAL_SYSTEM;
    if (is_32_bit)
        return REFUSAL_32_BIT;
    if (machine_of(process) != machine_of(GetCurrentProcess()))
        return REFUSAL_ARCHITECTURE;
    if (policy_of(process, ProcessSignaturePolicy) & SIGNED_BY_MICROSOFT_OR_STORE)
        return REFUSAL_SIGNED_ONLY;
    if (policy_of(process, ProcessControlFlowGuardPolicy) & GUARD_SUPPRESSES_EXPORTS_OR_IS_STRICT ||
        policy_of(process, ProcessPayloadRestrictionPolicy) & FILTERS_EXPORT_OR_IMPORT_TABLES)
        return REFUSAL_EXPLOIT_PROTECTION;
    return judge_identity(process);
}

/* False with the last error set. */
static bool queue_load(HANDLE process, HANDLE thread, const struct invitation *invitation)
{
    /* kernel32.dll lies at one address in all processes of an architecture. */
    uintptr_t load = module_export(GetModuleHandleW(L"kernel32.dll"), "LoadLibraryW");
    if (!load) {
        SetLastError(ERROR_PROC_NOT_FOUND);
        return false;
    }
    struct invitation copy = *invitation;
    LARGE_INTEGER now;
    QueryPerformanceCounter(&now);
    copy.issued = now.QuadPart;

    /* High up, it is out of the way of programs that need fixed addresses, as Cygwin's do. */
    char *page = VirtualAllocEx(process, NULL, PAGE_BYTES, MEM_RESERVE | MEM_COMMIT | MEM_TOP_DOWN,
                                PAGE_READWRITE);
    if (!page)
        return false;
    DWORD before = 0;
    if (WriteProcessMemory(process, page, &copy, sizeof copy, NULL) &&
        VirtualProtectEx(process, page, PAGE_BYTES, PAGE_READONLY, &before) &&
        QueueUserAPC((PAPCFUNC)load, thread,
                     (ULONG_PTR)page + offsetof(struct invitation, hook_path)))
        return true;
    DWORD cause = GetLastError();
    VirtualFreeEx(process, page, 0, MEM_RELEASE);
    SetLastError(cause);
    return false;
}

struct refusal invite_process(HANDLE process, HANDLE thread, const struct invitation *invitation)
{
    enum refusal_kind kind = judge(process);
    if (kind == REFUSAL_NONE && !queue_load(process, thread, invitation))
        kind = REFUSAL_SYSTEM;
    uint16_t error = kind == REFUSAL_SYSTEM ? (uint16_t)GetLastError() : 0;
    return (struct refusal){(int32_t)GetProcessId(process), (uint16_t)kind, error};
}

const struct invitation *invitation_find(void)
{
    const struct invitation *latest = NULL;
    MEMORY_BASIC_INFORMATION region;
    for (uintptr_t at = 0; VirtualQuery((void *)at, &region, sizeof region);
         at = (uintptr_t)region.BaseAddress + region.RegionSize) {
        const struct invitation *found = region.BaseAddress;
        if (region.State == MEM_COMMIT && region.Type == MEM_PRIVATE &&
            region.Protect == PAGE_READONLY && region.AllocationBase == region.BaseAddress &&
            region.RegionSize == PAGE_BYTES && found->magic == INVITATION_MAGIC &&
            (!latest || found->issued > latest->issued))
            latest = found;
    }
    return latest;
}
