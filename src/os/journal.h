/* A private file that grows at its end, durably, and that one process at a time may write. */
#pragma once

#include "base/error.h"

struct os_journal;

enum os_journal_opening {
    JOURNAL_OPEN,
    JOURNAL_ABSENT, /* only without `creates` */
    JOURNAL_TAKEN,  /* by another process, until that ends in whatever way */
    JOURNAL_FAILED, /* the only one that sets `error` */
};

enum os_journal_opening os_journal_open(const char *path, bool creates, struct os_journal **journal,
                                        struct error *error);
/* Takes NULL. */
void os_journal_close(struct os_journal *journal);

/* Goes on from the last read. The count of bytes, which is 0 at the end; UNKNOWN on failure. */
int64_t os_journal_read(struct os_journal *journal, void *bytes, size_t capacity,
                        struct error *error);

/* Puts the bytes in place of all from `offset` on, and returns once they are on the disk. After a
 * failure the file is cut at `offset`, if that can be done. */
bool os_journal_write(struct os_journal *journal, int64_t offset, const void *bytes, size_t size,
                      struct error *error);
