#include "os/windows/private.h"

#include <sddl.h>
#include <stdio.h>

bool windows_private_begin(SECURITY_ATTRIBUTES *security)
{
    *security = (SECURITY_ATTRIBUTES){.nLength = sizeof *security};
    union {
        TOKEN_USER token;
        char room[sizeof(TOKEN_USER) + SECURITY_MAX_SID_SIZE];
    } user;
    HANDLE token = NULL;
    DWORD size;
    char *sid = NULL;
    bool found = OpenProcessToken(GetCurrentProcess(), TOKEN_QUERY, &token) &&
                 GetTokenInformation(token, TokenUser, &user, sizeof user, &size) &&
                 ConvertSidToStringSidA(user.token.User.Sid, &sid);
    windows_close(&token);
    if (!found)
        return false;
    /* Nothing is inherited from the folder, and the one entry gives this user all access. */
    char rule[256];
    snprintf(rule, sizeof rule, "D:P(A;;GA;;;%s)", sid);
    LocalFree(sid);
    return ConvertStringSecurityDescriptorToSecurityDescriptorA(
        rule, SDDL_REVISION_1, &security->lpSecurityDescriptor, NULL);
}

void windows_private_end(SECURITY_ATTRIBUTES *security)
{
    LocalFree(security->lpSecurityDescriptor);
    security->lpSecurityDescriptor = NULL;
}
