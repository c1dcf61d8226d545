/* What inferspy keeps between commands, in folders that only this user can enter. */
#pragma once

#include "os/processes.h"

#define OS_STATE_VARIABLE "INFERSPY_STATE_DIR"
#define OS_STATE_MAX_FOLDERS 3

struct os_state_folders {
    size_t count;
    char paths[OS_STATE_MAX_FOLDERS][OS_PATH_BYTES];
};

/* Where running servers say who they are, best first. They need not exist. */
void os_state_folders(struct os_state_folders *folders);
/* Where files go that should outlast a restart. It need not exist. */
void os_state_lasting_folder(char path[OS_PATH_BYTES]);

/* Makes a folder and its missing parents. One that exists is left as it is. */
bool os_state_make_folder(const char *path, struct error *error);
/* False if another user could have put files there. */
bool os_state_is_trusted(const char *folder, struct error *error);
/* UNKNOWN for anything but a regular file, and so for a link. */
int64_t os_state_file_size(const char *path);

/* A private file that counts only while the process that made it lives. */
struct os_claim;

struct os_claim *os_claim_create(const char *path, const char *text, struct error *error);
/* Removes the file. Takes NULL. */
void os_claim_destroy(struct os_claim *claim);
/* False if it cannot be read, or if its maker has gone: it is then removed. */
bool os_claim_read(const char *path, char *text, size_t capacity);
