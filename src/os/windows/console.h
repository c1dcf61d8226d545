/* The console's code page is shared with the child, so it is UTF-8 only while none runs. */
#pragma once

void console_use_utf8(void);
void console_restore(void);
