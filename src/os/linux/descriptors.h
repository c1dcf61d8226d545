/* Letting go of descriptors, so that a reader sees the end of a pipe when the child closes it. */
#pragma once

void descriptors_close_all_but(int kept);

/* Gives up those that were inherited, apart from standard error. */
void descriptors_release_inherited(void);

/* Lets this program open as many as it may. */
void descriptors_raise_limit(void);
