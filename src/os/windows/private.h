/* Security attributes for a file or an object that only this user may open. */
#pragma once

#include "os/windows/windows.h"

/* False with the last error set. After true, call windows_private_end(). */
bool windows_private_begin(SECURITY_ATTRIBUTES *security);
void windows_private_end(SECURITY_ATTRIBUTES *security);
