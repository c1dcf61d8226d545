#include "analysis/scene.h"

#include <stdlib.h>

#include "base/text.h"
#include "support/unit.h"

#define START_NS (5000 * NS_PER_S)
#define WALL_START_NS (1700000000 * NS_PER_S)

int64_t scene_ns(int64_t ms)
{
    return START_NS + ms * MS;
}

int scene_set_up(void **state)
{
    struct scene *scene = calloc(1, sizeof *scene);
    if (!scene)
        return -1;
    scene->tape = tape_create();
    scene->recorder = scene->tape->recorder;
    recorder_define(scene->recorder, &(struct definition){
                                         .kind = DEFINITION_RECORDING,
                                         .recording = {.cpu_count = 8,
                                                       .start_ns = START_NS,
                                                       .hz = 100,
                                                       .target_pid = SCENE_PID,
                                                       .thread_source = "a script"},
                                     });
    *state = scene;
    return 0;
}

int scene_tear_down(void **state)
{
    struct scene *scene = *state;
    analysis_destroy(scene->analysis);
    tape_destroy(scene->tape);
    free(scene);
    return 0;
}

uint32_t scene_process(struct scene *scene, int64_t pid, const char *name)
{
    return recorder_define(
        scene->recorder,
        &(struct definition){.kind = DEFINITION_PROCESS, .process = {pid, 1, .name = name}});
}

uint32_t scene_thread(struct scene *scene, int64_t pid, int64_t tid, const char *name)
{
    return recorder_define(scene->recorder, &(struct definition){.kind = DEFINITION_THREAD,
                                                                 .thread = {pid, tid, name}});
}

uint32_t scene_session(struct scene *scene, const char *path, const char *providers)
{
    return recorder_define(scene->recorder, &(struct definition){
                                                .kind = DEFINITION_SESSION,
                                                .session = {.pid = SCENE_PID,
                                                            .model = text_file_name(path),
                                                            .path = path,
                                                            .providers = providers},
                                            });
}

uint32_t scene_track(struct scene *scene, enum metric metric, enum track_scope scope, int64_t pid,
                     int64_t tid)
{
    struct track_definition track = metric_track(metric, scope);
    track.pid = pid;
    track.tid = tid;
    track.resolution_ns = NS_PER_S;
    return recorder_track(scene->recorder, &track);
}

void scene_sample(struct scene *scene, uint32_t track, int64_t ms, int64_t value)
{
    recorder_sample(scene->recorder, track, scene_ns(ms), value);
}

struct span scene_run(uint32_t session, int64_t start_ms, int64_t length_ms)
{
    return (struct span){
        .kind = SPAN_INFERENCE,
        .session = session,
        .tid = SCENE_PID,
        .start_ns = scene_ns(start_ms),
        .end_ns = scene_ns(start_ms + length_ms),
        .thread_cpu_ns = length_ms * MS,
        .pool_cpu_ns = 2 * length_ms * MS,
        .inputs = "x[1,8]",
    };
}

void scene_add_run(struct scene *scene, uint32_t session, int64_t start_ms, int64_t length_ms)
{
    struct span span = scene_run(session, start_ms, length_ms);
    recorder_span(scene->recorder, &span);
}

void scene_flush(struct scene *scene, int64_t ms)
{
    recorder_flush(scene->recorder, scene_ns(ms), WALL_START_NS + ms * MS, false);
}

void scene_end(struct scene *scene, int64_t ms)
{
    recorder_flush(scene->recorder, scene_ns(ms), WALL_START_NS + ms * MS, true);
}

const struct summary *scene_analyse(struct scene *scene)
{
    analysis_destroy(scene->analysis);
    scene->analysis = analysis_create(&scene->options);
    struct consumer consumer = analysis_consumer(scene->analysis);
    struct decoder *decoder = decoder_create(&consumer);
    for (size_t i = 0; i < scene->tape->ends.count; i++) {
        size_t size;
        const uint8_t *chunk = tape_chunk(scene->tape, i, &size);
        if (i < scene->lose_from || i >= scene->lose_from + scene->lose_count)
            assert_true(decoder_feed(decoder, chunk, size));
    }
    struct losses losses;
    assert_true(decoder_finish(decoder, &losses));
    decoder_destroy(decoder);
    return analysis_finish(scene->analysis, &losses, &scene->error);
}
