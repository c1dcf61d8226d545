/* The process that loads ONNX Runtime, so that a crash there leaves inferspy standing. */
#pragma once

/* In a process that `bench` started, does the job and exits. In any other, it just returns. */
void worker_serve_if_asked(void);
