/* Writes a recording through the real recorder, and analyses it. Times are ms from its start. */
#pragma once

#include "analysis/summary.h"
#include "timeline/tape.h"

#define SCENE_PID 100

struct scene {
    struct tape *tape;
    struct recorder *recorder;
    struct analysis *analysis;
    struct analysis_options options;
    size_t lose_from, lose_count; /* chunks that scene_analyse() leaves out */
    struct error error;
};

/* cmocka fixtures: the state is a scene with 8 CPUs, whose target is SCENE_PID. */
int scene_set_up(void **state);
int scene_tear_down(void **state);
#define SCENE_TEST(test) cmocka_unit_test_setup_teardown(test, scene_set_up, scene_tear_down)

int64_t scene_ns(int64_t ms);
uint32_t scene_process(struct scene *scene, int64_t pid, const char *name);
uint32_t scene_thread(struct scene *scene, int64_t pid, int64_t tid, const char *name);
uint32_t scene_session(struct scene *scene, const char *path, const char *providers);
/* Read once a second. */
uint32_t scene_track(struct scene *scene, enum metric metric, enum track_scope scope, int64_t pid,
                     int64_t tid);
void scene_sample(struct scene *scene, uint32_t track, int64_t ms, int64_t value);
/* An inference that succeeded, with exact CPU times, for the caller to change and record. */
struct span scene_run(uint32_t session, int64_t start_ms, int64_t length_ms);
void scene_add_run(struct scene *scene, uint32_t session, int64_t start_ms, int64_t length_ms);
void scene_flush(struct scene *scene, int64_t ms);
void scene_end(struct scene *scene, int64_t ms);

/* NULL, with `scene->error` set, if the analysis refuses. May be called again with new options. */
const struct summary *scene_analyse(struct scene *scene);
