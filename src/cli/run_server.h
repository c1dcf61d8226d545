/* The dashboard of `run --serve`. All but run_server_stay() take NULL, for a run with none. */
#pragma once

#include "cli/listen_options.h"
#include "monitor/monitor.h"
#include "os/child.h"

struct run_server;

/* Takes the port, and starts no thread. Chunks then go to the page as well as to the output that
 * `monitor` names. */
struct run_server *run_server_create(const struct server_options *options,
                                     const struct metrics_options *metrics,
                                     struct monitor_options *monitor, struct error *error);
/* Begins the recording, serves it, and prints its address. */
bool run_server_start(struct run_server *server, const char *program, int32_t pid,
                      struct error *error);
/* Lets the page ask the monitor for stacks. Give it NULL before the monitor stops. */
void run_server_connect(struct run_server *server, struct monitor *monitor);
/* Tells the page how the program ended, once the monitor has stopped. */
void run_server_tell_ending(struct run_server *server, const struct os_ending *ending);
/* Serves on until Ctrl-C. */
void run_server_stay(struct run_server *server);
void run_server_destroy(struct run_server *server);
