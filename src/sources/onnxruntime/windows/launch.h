/* What the port and the launch share. */
#pragma once

#include "hook/windows/handover.h"
#include "sources/onnxruntime/port.h"

/* Without its hook_path. */
const struct invitation *port_invitation(const struct port *port);
/* A hook is on its way into this process, and the port reports it if none ever loads. */
void port_expect_hook(struct port *port, int32_t pid);

void refusal_describe(struct refusal refusal, struct obstacle *obstacle);
