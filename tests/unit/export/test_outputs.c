/* The text report, the JSON report and the rows, on text and values that mean harm. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include <yajl/yajl_tree.h>

#include "analysis/scene.h"
#include "base/display.h"
#include "base/units.h"
#include "export/report_json.h"
#include "export/report_text.h"
#include "export/rows.h"
#include "support/unit.h"

#define OUTPUT_BYTES (1 << 20)
/* Clears the screen with an escape and with a C1 control, then reverses the text. */
#define HOSTILE                                                                                    \
    "\033[2J\xC2\x9B"                                                                              \
    "2J\xE2\x80\xAE"                                                                               \
    "\xE2\x80\xAC"

static char output[OUTPUT_BYTES];

static const char *read_back(FILE *file)
{
    assert_int_equal(fseek(file, 0, SEEK_SET), 0);
    output[fread(output, 1, sizeof output - 1, file)] = '\0';
    fclose(file);
    return output;
}

static const char *text_of(const struct summary *summary, bool colour)
{
    FILE *file = tmpfile();
    report_text_write(file, summary, &(struct text_style){80, colour});
    return read_back(file);
}

static void assert_has(const char *text, const char *part)
{
    if (!strstr(text, part))
        fail_msg("\"%s\" is not in:\n%s", part, text);
}

static void assert_harmless(const char *text)
{
    for (const char *end = text + strlen(text); text < end;) {
        uint32_t character = display_next(&text, (size_t)(end - text));
        assert_true(character == '\n' || !display_is_hazard(character));
    }
}

static void assert_tidy(const struct summary *summary)
{
    assert_harmless(text_of(summary, false));
    for (char *line = strtok(output, "\n"); line; line = strtok(NULL, "\n")) {
        if (display_width(line) > 80 || line[strlen(line) - 1] == ' ')
            fail_msg("untidy: \"%s\"", line);
    }
}

static yajl_val json_of(const struct summary *summary)
{
    FILE *file = tmpfile();
    assert_true(report_json_write(file, summary));
    assert_harmless(read_back(file));
    yajl_val tree = yajl_tree_parse(output, NULL, 0);
    assert_non_null(tree);
    return tree;
}

static void display_spells_out_what_a_terminal_would_obey(void **state)
{
    (void)state;
    char out[64];
    display_text(out, sizeof out, HOSTILE "\n\x7F");
    assert_string_equal(out, "\\x1b[2J\\u009b2J\\u202e\\u202c\\n\\x7f");
    display_text(out, sizeof out, "a\xE6\xAD");
    assert_string_equal(out, "a\xEF\xBF\xBD");
    display_text(out, 6, "模型");
    assert_string_equal(out, "模");
    assert_int_equal(display_width("模型e\xCC\x81"), 5);
    assert_int_equal(display_fit("模型", 3), 3);
}

static void units_round_into_the_next_one(void **state)
{
    (void)state;
    assert_string_equal(format_duration(999.6e3).text, "1.00 ms");
    assert_string_equal(format_duration(9.996e6).text, "10.0 ms");
    assert_string_equal(format_duration(5400e9).text, "90.0 min");
    assert_string_equal(format_duration(NAN).text, "-");
    assert_string_equal(format_bytes(1023).text, "1.00 KiB");
    assert_string_equal(format_bytes(1536.0 * 1024 * 1024).text, "1.50 GiB");
    assert_string_equal(format_count(1234567).text, "1,234,567");
    assert_string_equal(format_percent(0.42).text, "0.42%");
    assert_string_equal(format_percent(400).text, "400%");
}

static void the_status_line_leaves_out_what_is_unknown(void **state)
{
    (void)state;
    char line[200];
    status_line_format(line, sizeof line,
                       &(struct analysis_status){61 * NS_PER_S, 1, 1200, 2, 1 << 20, 150, 20, 5});
    assert_string_equal(line, "inferspy 1:01 | 1,200 runs, 2 failed, 20/s, p50 5.00 ms | CPU 150% "
                              "| RSS 1.00 MiB");
    status_line_format(line, sizeof line, &(struct analysis_status){0, 0, 0, 0, -1, -1, -1, -1});
    assert_string_equal(line, "inferspy 0:00 | no sessions yet");
}

static void outside_text_stays_text_and_in_its_column(void **state)
{
    struct scene *scene = *state;
    char long_name[1000] = HOSTILE;
    for (size_t at = strlen(long_name); at + 4 < sizeof long_name; at += 3)
        memcpy(long_name + at, "模", sizeof "模");
    const char *const names[] = {long_name, "模型", "plain"};
    for (int64_t i = 0; i < 3; i++) {
        scene_process(scene, SCENE_PID + i, names[i]);
        scene_thread(scene, SCENE_PID + i, 1000 + i, names[i]);
        uint32_t cpu = scene_track(scene, METRIC_CPU_TIME, SCOPE_THREAD, SCENE_PID + i, 1000 + i);
        scene_sample(scene, cpu, 0, 0);
        scene_sample(scene, cpu, 100, 50 * MS);
        struct span span = scene_run(scene_session(scene, long_name, long_name), 0, 5);
        span.inputs = span.error = names[i];
        for (span.outcome = 0; span.outcome <= OUTCOME_UNFINISHED; span.outcome++)
            recorder_span(scene->recorder, &span);
    }
    recorder_unavailable(scene->recorder, long_name, long_name, long_name);
    scene_end(scene, 100);

    const struct summary *summary = scene_analyse(scene);
    assert_tidy(summary);
    assert_has(text_of(summary, false), "\n  模型                     1001   50.0 ms     50.0%");
    assert_has(output, "\n  plain                    1002   50.0 ms     50.0%");
    assert_has(text_of(summary, true), "\033[1m");
    yajl_val tree = json_of(summary);
    yajl_val name = yajl_tree_get(tree, (const char *[]){"target", "name", NULL}, yajl_t_string);
    assert_string_equal(name->u.string, long_name);
    yajl_tree_free(tree);
}

static void a_cut_recording_says_what_it_lacks(void **state)
{
    struct scene *scene = *state;
    recorder_unavailable(scene->recorder, "sessions", "it is linked statically", "");
    recorder_note(scene->recorder, &(struct note){NOTE_DROPPED, scene_ns(1), 0, 1500, "switches"});
    scene_flush(scene, 500);
    const struct summary *summary = scene_analyse(scene);
    assert_has(text_of(summary, false), "cut short: what came after 500 ms is missing");
    assert_has(output, "\nNo sessions: it is linked statically\n");
    assert_has(output, "1,500 switches");

    yajl_val tree = json_of(summary);
    assert_non_null(yajl_tree_get(tree, (const char *[]){"complete", NULL}, yajl_t_false));
    const char *const unknown[][2] = {{"target", "exit_code"},
                                      {"process", "cpu_seconds"},
                                      {"system", "cpu_percent"},
                                      {"overhead", "late_samples"}};
    for (size_t i = 0; i < COUNT_OF(unknown); i++) {
        const char *path[] = {unknown[i][0], unknown[i][1], NULL};
        assert_non_null(yajl_tree_get(tree, path, yajl_t_null));
    }
    yajl_tree_free(tree);
}

static int64_t wild(uint64_t *seed)
{
    static const int64_t edges[] = {INT64_MIN, -1, 0, 1, 2, SCENE_PID, 1000 * MS, INT64_MAX};
    return edges[unit_random(seed) % COUNT_OF(edges)];
}

static void add_wild_record(struct scene *scene, uint64_t *seed)
{
    uint32_t id = (uint32_t)(unit_random(seed) % 150);
    int64_t ms = (int64_t)(unit_random(seed) % 3000) - 100;
    struct track_definition track = metric_track(unit_random(seed) % METRIC_COUNT,
                                                 unit_random(seed) % (SCOPE_DEVICE_SHARE + 2));
    struct span span = scene_run(id, ms, ms + 100);
    switch (unit_random(seed) % 10) {
    case 0:
        scene_process(scene, wild(seed), "p");
        scene_thread(scene, SCENE_PID, wild(seed), "t");
        scene_session(scene, "m", ",");
        break;
    case 1:
    case 2:
        track.pid = wild(seed);
        track.tid = wild(seed);
        track.session = id;
        track.device = 2 + id % 3;
        track.resolution_ns = wild(seed);
        track.step_ns = wild(seed);
        id = recorder_track(scene->recorder, &track);
        scene_sample(scene, id, ms, wild(seed));
        scene_sample(scene, id, ms + 100, wild(seed));
        break;
    case 3:
        recorder_retire(scene->recorder, id, scene_ns(ms));
        break;
    case 4:
        scene_flush(scene, ms);
        break;
    default:
        span.kind = unit_random(seed) % 4;
        span.outcome = unit_random(seed) % 4;
        span.thread_cpu_ns = wild(seed);
        span.pool_cpu_ns = wild(seed);
        recorder_span(scene->recorder, &span);
    }
}

static void any_values_give_a_tidy_report_and_valid_json(void **state)
{
    (void)state;
    for (uint64_t round = 1; round <= 60; round++) {
        void *scene;
        uint64_t seed = round;
        assert_int_equal(scene_set_up(&scene), 0);
        for (int i = 0; i < 2; i++)
            recorder_define(
                ((struct scene *)scene)->recorder,
                &(struct definition){.kind = DEFINITION_DEVICE,
                                     .device = {i ? "cpu" : "gpu", HOSTILE, HOSTILE, HOSTILE}});
        for (int i = 0; i < 300; i++)
            add_wild_record(scene, &seed);
        scene_end(scene, 3000);
        const struct summary *summary = scene_analyse(scene);
        assert_tidy(summary);
        yajl_tree_free(json_of(summary));
        scene_tear_down(&scene);
    }
}

static void csv_cells_are_quoted_and_are_no_formulas(void **state)
{
    (void)state;
    FILE *file = tmpfile();
    struct rows *rows = rows_create(file, ROWS_CSV);
    struct row row = {.cells = {[COLUMN_RECORD] = "span",
                                [COLUMN_NAME] = "=1+1",
                                [COLUMN_SUBJECT] = " @a,\"b\"",
                                [COLUMN_INPUTS] = "\t-1",
                                [COLUMN_TEXT] = "a\nb"}};
    row_set_times(&row, -1500 * MS, 951782400 * NS_PER_S + 5);
    row_set_integer(&row, COLUMN_VALUE, INT64_MIN);
    row_set_known(&row, COLUMN_DURATION, UNKNOWN);
    rows_write(rows, &row);
    rows_destroy(rows);
    assert_string_equal(strchr(read_back(file), '\n') + 1,
                        "span,-1.500000000,2000-02-29T00:00:00.000000005Z,\"'=1+1\",,"
                        "\"' @a,\"\"b\"\"\",,,,,-9223372036854775808,,,,,,,,,,,\"\\t-1\","
                        "\"a\\nb\"\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(display_spells_out_what_a_terminal_would_obey),
        cmocka_unit_test(units_round_into_the_next_one),
        cmocka_unit_test(the_status_line_leaves_out_what_is_unknown),
        SCENE_TEST(outside_text_stays_text_and_in_its_column),
        SCENE_TEST(a_cut_recording_says_what_it_lacks),
        cmocka_unit_test(any_values_give_a_tidy_report_and_valid_json),
        cmocka_unit_test(csv_cells_are_quoted_and_are_no_formulas),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
