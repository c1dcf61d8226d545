/* The OS's part: getting the hook into a program, and taking the channels that hooks hand over. */
#pragma once

#include "hook/channel.h"
#include "sources/onnxruntime/hook_address.h"
#include "sources/source.h"

/* Why there are no sessions. `why.text` is empty while nothing stands in the way. */
struct obstacle {
    struct error why;
    const char *fix; /* or NULL */
};

/* Arranges for `program`, which may be NULL, to get the hook when it is launched. */
void hook_install(const char *program, struct obstacle *obstacle);
/* Finds and loads the hook. `detail` gets its path, or the reason. */
bool hook_probe(struct obstacle *detail);

struct port;

/* Where the hook is not inherited, gets it into the target, which is held before its start. False
 * if that is refused. */
bool hook_enter(struct port *port, int32_t pid, struct obstacle *obstacle);
/* True if the hook was to enter the target, and is known not to have loaded in good time. */
bool hook_is_overdue(const struct port *port, bool at_end, struct obstacle *obstacle);

/* A process that has called, or that its parent's hook could not enter. */
struct arrival {
    int32_t pid;
    struct channel *channel; /* the taker closes it; NULL if there is a problem */
    struct obstacle problem;
};

struct port *port_open(struct error *error);
/* The same for a lasting recording, under a name that programs are given beforehand. */
struct port *port_open_standing(const char *name, struct error *error);
/* Names the port in the environment, where that is how hooks find it, and passes on the order. */
bool port_announce(struct port *port, const struct profile_order *order, struct error *error);
/* Gives each process that has called since the last time, oldest first. It never waits. */
void port_accept(struct port *port, void (*take)(void *context, const struct arrival *arrival),
                 void *context);
void port_close_channel(struct channel *channel);
void port_close(struct port *port);

/* Makes a port and a channel's memory, to see that it can be done. */
bool port_probe(struct error *error);
