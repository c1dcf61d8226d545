/* The live table's figures and layout. */
#include <math.h>
#include <string.h>

#include "analysis/scene.h"
#include "base/display.h"
#include "export/live_table.h"
#include "support/unit.h"

static struct live_view view;

static void look_at(struct scene *scene, struct decoder *decoder, int64_t ms)
{
    size_t size;
    scene_flush(scene, ms);
    const uint8_t *chunk = tape_chunk(scene->tape, scene->tape->ends.count - 1, &size);
    assert_true(decoder_feed(decoder, chunk, size));
    analysis_live_view(scene->analysis, &view);
}

static void figures_are_those_of_the_last_window(void **state)
{
    struct scene *scene = *state;
    scene->analysis = analysis_create(&scene->options);
    struct consumer consumer = analysis_consumer(scene->analysis);
    struct decoder *decoder = decoder_create(&consumer);
    analysis_live_view(scene->analysis, &view);
    assert_true(isnan(view.cpu_percent) && isnan(view.machine_cpu_percent));

    scene_process(scene, SCENE_PID + 1, "worker");
    uint32_t cpu = scene_track(scene, METRIC_CPU_TIME, SCOPE_PROCESS, SCENE_PID + 1, 0);
    uint32_t session = scene_session(scene, "/a/model.onnx", "");
    scene_add_run(scene, scene_session(scene, "/b/model.onnx", ""), 0, 1);
    for (int64_t i = 0; i < 10; i++)
        scene_add_run(scene, session, 100 * i, 10);
    scene_sample(scene, cpu, 0, 0);
    scene_sample(scene, cpu, 1000, 900 * MS);
    look_at(scene, decoder, 1000);
    assert_string_equal(view.models[0].name, "a/model.onnx");
    assert_near(view.models[0].per_second, 10, 0);
    assert_near(view.processes[0].cpu_percent, 90, 0.01);

    scene_add_run(scene, session, 1000, 200);
    scene_sample(scene, cpu, 2000, 1100 * MS);
    look_at(scene, decoder, 2000);
    assert_near(view.models[0].per_second, 1, 0);
    assert_near(view.models[0].p50_ns, 200 * MS, 2 * MS);
    assert_near(view.models[0].cpu_ns, 600 * MS, 0);
    assert_near(view.processes[0].cpu_percent, 20, 0.01);

    look_at(scene, decoder, 3000);
    assert_near(view.models[0].per_second, 0, 0);
    assert_near(view.models[0].p50_ns, 200 * MS, 2 * MS);
    assert_int_equal(view.models[0].inferences, 11);
    decoder_destroy(decoder);
}

static void the_table_fits_any_terminal_and_stays_text(void **state)
{
    (void)state;
    view = (struct live_view){.model_count = 100, .process_count = 100, .problem = "no \033[2J"};
    for (size_t i = 0; i < LIVE_ROWS; i++) {
        strcpy(view.models[i].name, "模型模型模型模型模型模型\033]0;x\a\n.onnx");
        strcpy(view.processes[i].name, "\033[31m");
    }
    for (int columns = 30; columns < 200; columns += 7) {
        struct buffer lines = {0};
        live_table_write(&lines, "a\rtitle", &view, &(struct text_style){columns, false}, 24);
        buffer_add(&lines, "", 1);
        assert_null(strpbrk((char *)lines.bytes, "\033\a\r"));
        assert_non_null(strstr((char *)lines.bytes, "all 100"));
        int rows = 0;
        for (char *line = (char *)lines.bytes, *end; (end = strchr(line, '\n')); line = end + 1) {
            *end = '\0';
            assert_in_range(display_width(line), 0, columns - 1);
            rows++;
        }
        assert_int_equal(rows, 24);
        buffer_free(&lines);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCENE_TEST(figures_are_those_of_the_last_window),
        cmocka_unit_test(the_table_fits_any_terminal_and_stays_text),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
