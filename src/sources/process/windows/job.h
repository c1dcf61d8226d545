/* A job object around the target. It tells of new processes, and keeps totals for those that have
 * gone. It limits nothing, lets a child break away, and leaves its processes running when closed.
 */
#pragma once

#include "os/windows/windows.h"
#include "sources/process/ledger.h"

/* Closed when all zeros, and the calls below then find nothing. */
struct job {
    HANDLE handle, port;
};

/* False, and closed, with the last error set. */
bool job_open(struct job *job, int32_t pid);
void job_close(struct job *job);

/* The next process that has joined, or 0. It may have gone, and its pid may be another's. */
int32_t job_next_arrival(const struct job *job);
bool job_holds(const struct job *job, HANDLE process);

/* The totals of all that were ever in the job, and how many those are. */
bool job_read(const struct job *job, struct account *whole, int64_t *processes);
/* One process's part of those totals, measured in the same way. */
struct account job_share_of(HANDLE process);

/* Tries job_read() on an empty job. */
bool job_keeps_totals(void);
