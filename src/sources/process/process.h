/* The sources that read the watched processes and their threads. */
#pragma once

#include "sources/source.h"

/* Memory, I/O, faults and CPU time of each process and of the whole target, and their ends. */
extern const struct source process_source;
/* Linux only: every context switch, thread and child, as it happens. */
extern const struct source switches_source;
/* The threads' own counters and their children, by polling, where there are no switches. */
extern const struct source threads_source;
/* Linux only: what is dear to read, or can block: handles and proportional memory. */
extern const struct source footprint_source;
