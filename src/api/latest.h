/* A recording's newest figures, kept up to date as its chunks arrive. The caller keeps calls apart.
 */
#pragma once

#include "api/calls.h"

struct latest;

/* NULL when out of memory. */
struct latest *latest_create(void);
/* Takes NULL. */
void latest_destroy(struct latest *latest);
void latest_add_chunk(struct latest *latest, const uint8_t *chunk, size_t size);
/* False if memory ran out at any time. */
bool latest_metrics(const struct latest *latest, inferspy_metrics *metrics);
