/* The flight recorder: saves a server's recent past when a trigger fires or a request asks. */
#pragma once

#include "monitor/config.h"
#include "server/server.h"
#include "server/stack_switch.h"

struct flight;

/* Takes a line of news. It is called on the recorder's thread too. */
typedef void flight_teller(const char *line);

/* Adds its route, so call it before server_start(). With triggers it starts a thread, and fails if
 * their files could not be saved. `config`, `feed` and `stacks` outlive it. */
struct flight *flight_create(const struct config *config, struct server *server, struct feed *feed,
                             struct stack_switch *stacks, flight_teller *tell, struct error *error);
/* Call it once the recording and HTTP have stopped. It finishes what it is saving. Takes NULL. */
void flight_destroy(struct flight *flight);
