/* What the C host needs of the OS, beyond POSIX threads. */
#pragma once

#include <onnxruntime_c_api.h>

/* Loads ONNX Runtime from beside the program, by its bare name. NULL on failure. */
const OrtApiBase *platform_load_runtime(void);

/* The arguments of main, as UTF-8. */
char **platform_arguments(char **arguments);

/* The result lasts until the next call. */
const ORTCHAR_T *platform_path(const char *path);

/* Returns once this process has used `seconds` more CPU time. */
void platform_wait_for_cpu(double seconds);

/* Dies as a bad memory access does, leaving no dump. */
void platform_crash(void);

/* Calls `work` in a forked copy of this process and waits for it. 0 on success. */
int platform_in_child(void (*work)(void *), void *argument);
