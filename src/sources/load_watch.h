/* Notices a new program loading ONNX Runtime, with no privilege. */
#pragma once

#include "sources/waiter.h"

struct load_watch;

/* Programs that are running when this returns are ignored, and so are their forked workers. */
struct load_watch *load_watch_open(struct error *error);

/* False at the deadline. It gives each process once. */
bool load_watch_wait(struct load_watch *watch, int64_t deadline_ns, struct newcomer *newcomer);

/* Takes NULL. */
void load_watch_close(struct load_watch *watch);
