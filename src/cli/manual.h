/* inferspy help --man: the man page, made from the commands' own tables. */
#pragma once

/* Prints it to stdout, and returns the exit status. */
int manual_print(void);
