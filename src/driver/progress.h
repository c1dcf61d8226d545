/* A progress bar on standard error, where that is a terminal. */
#pragma once

/* `fraction` is from 0 to 1. */
void progress_show(const char *label, double fraction, const char *detail);
void progress_hide(void);
