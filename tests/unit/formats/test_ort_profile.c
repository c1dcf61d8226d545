/* The profile's parser, and its operators on their way through a recording to the analysis. */
#include "support/unit.h"

#include <stdlib.h>
#include <string.h>

#include "analysis/scene.h"
#include "formats/ort_profile.h"

#define EVENT(category, tid, start, duration, name, arguments)                                     \
    "{\"cat\" : \"" category "\",\"pid\" :7,\"tid\" :" #tid ",\"dur\" :" #duration                 \
    ",\"ts\" :" #start ",\"ph\" : \"X\",\"name\" :\"" name "\",\"args\" : {" arguments "}}"
#define NODE(tid, start, duration, name)                                                           \
    EVENT("Node", tid, start, duration, name "_kernel_time",                                       \
          "\"op_name\" : \"Add\",\"shape\" : [{\"float\":[1]}]")                                   \
    ",\n"
#define RUN(tid, start, duration) EVENT("Session", tid, start, duration, "model_run", "")
#define ONE_RUN NODE(1, 1, 5, "\\u00e9\\ud83d\\ude00") NODE(1, 7, 2, "a\"b") RUN(1, 0, 10)

struct seen {
    char steps[256]; /* such as "1:ab" for thread 1's run of two nodes, or "?:c" for leftovers */
    int64_t operators;
    struct ort_profile_facts facts;
    struct error error;
};

static void append(struct seen *seen, const char *text)
{
    if (strlen(seen->steps) + strlen(text) < sizeof seen->steps)
        memcpy(seen->steps + strlen(seen->steps), text, strlen(text) + 1);
}

static bool take_step(void *context, const struct ort_profile_step *step)
{
    struct seen *seen = context;
    append(seen, step->kind != ORT_PROFILE_RUN ? " ?:" : step->tid == 1 ? " 1:" : " 2:");
    for (size_t i = 0; i < step->operator_count; i++) {
        assert_in_range(step->operators[i].nested_ns, 0, step->operators[i].duration_ns);
        append(seen, step->operators[i].node);
    }
    seen->operators += (int64_t)step->operator_count;
    return true;
}

static struct seen finish(struct ort_profile *profile, struct seen *seen)
{
    assert_true(ort_profile_finish(profile, &seen->facts, &seen->error));
    assert_int_equal(seen->operators, seen->facts.operators);
    ort_profile_destroy(profile);
    return *seen;
}

static struct seen parse(const char *text, size_t size)
{
    struct seen seen = {0};
    struct ort_profile *profile = ort_profile_create(take_step, &seen);
    assert_true(ort_profile_feed(profile, text, size, &seen.error));
    return finish(profile, &seen);
}

static void runs_that_overlap_keep_their_own_operators(void **state)
{
    (void)state;
    /* Thread 2's second run fails before its first operator, while thread 1 is busy. */
    static const char text[] = "[\n" NODE(1, 1, 2, "a") NODE(2, 2, 2, "b") NODE(1, 4, 2, "c")
        RUN(1, 0, 7) ",\n" NODE(2, 5, 4, "d") RUN(2, 1, 9) ",\n" NODE(1, 21, 1, "e")
            RUN(2, 20, 3) ",\n" NODE(1, 31, 1, "f") RUN(1, 30, 5) "\n]\n";
    assert_string_equal(parse(text, strlen(text)).steps, " 1:ac 2:bd 2: ?:e 1:f");
}

static void a_parallel_run_takes_its_pools_operators(void **state)
{
    (void)state;
    static const char text[] = "[\n" NODE(3, 1, 2, "a") NODE(4, 1, 3, "a")
        RUN(1, 0, 7) ",\n" NODE(3, 11, 1, "b") RUN(1, 10, 5) "\n]\n";
    struct seen seen = parse(text, strlen(text));
    assert_string_equal(seen.steps, " 1:aa 1:b");
    assert_string_equal(seen.facts.incomplete, "");
}

static void a_file_that_is_cut_anywhere_says_so(void **state)
{
    (void)state;
    static const char text[] = "[\n" ONE_RUN "\n]";
    assert_string_equal(parse(text, strlen(text)).steps, " 1:\xC3\xA9\xF0\x9F\x98\x80"
                                                         "a\"b");
    for (size_t size = 1; size < strlen(text); size++) {
        struct seen seen = parse(text, size);
        assert_non_null(strstr(seen.facts.incomplete, "cut short"));
        assert_int_equal(seen.facts.runs, size >= strlen(text) - 2);
    }
}

static void changed_bytes_spare_the_runs_that_follow(void **state)
{
    (void)state;
    static const char bytes[] = "\"\\{}[],:\n u9";
    uint64_t seed = 1;
    for (int round = 0; round < 500; round++) {
        char text[] = "[\n" ONE_RUN ",\n" RUN(1, 20, 1) ",\n" RUN(2, 30, 1) "\n]\n";
        for (int i = 0; i < 3; i++)
            text[3 + unit_random(&seed) % (strlen(ONE_RUN) - 3)] =
                bytes[unit_random(&seed) % sizeof bytes];
        struct seen seen = parse(text, sizeof text - 1);
        assert_true(strstr(seen.steps, " 2:") || *seen.facts.incomplete);
    }
}

static void the_runtimes_limit_is_noticed_at_the_end_of_a_run(void **state)
{
    (void)state;
    static const char run[] = "{\"cat\":\"Session\",\"dur\":1,\"ts\":1,\"name\":\"x\"},";
    struct seen seen = {0};
    struct ort_profile *profile = ort_profile_create(take_step, &seen);
    bool fed = ort_profile_feed(profile, "[", 1, NULL);
    for (int i = 3; i < 1000000; i++)
        fed &= ort_profile_feed(profile, run, strlen(run), NULL);
    assert_true(fed && ort_profile_feed(profile, ONE_RUN "]", strlen(ONE_RUN "]"), NULL));
    finish(profile, &seen);
    assert_int_equal(seen.facts.events, 1000000);
    assert_string_equal(seen.facts.incomplete,
                        "ONNX Runtime stopped at its limit of 1,000,000 events");
}

static void operators_find_a_session_that_ended_long_before(void **state)
{
    struct scene *scene = *state;
    uint32_t session = scene_session(scene, "net.onnx", "CPUExecutionProvider");
    scene_add_run(scene, session, 10, 5);
    recorder_retire(scene->recorder, session, scene_ns(20));
    scene_flush(scene, 100);
    scene_flush(scene, 60000);
    struct operator_span span = {.session = session,
                                 .opens_run = true,
                                 .start_ns = scene_ns(11),
                                 .end_ns = scene_ns(14),
                                 .nested_ns = MS,
                                 .run_start_ns = scene_ns(10),
                                 .node = "loop\xFF",
                                 .type = "Loop"};
    recorder_operator(scene->recorder, &span);
    span.session = 999;
    recorder_operator(scene->recorder, &span);
    recorder_note(scene->recorder,
                  &(struct note){NOTE_PROFILE_INCOMPLETE, scene_ns(60001), 0, session, "cut"});
    scene_end(scene, 60100);

    const struct summary *summary = scene_analyse(scene);
    const struct operators *operators = &summary->models.kept.items[0]->operators;
    assert_int_equal(operators->nodes.kept.count, 1);
    assert_string_equal(operators->nodes.kept.items[0]->node, "loop\xEF\xBF\xBD");
    assert_near(operators->sum.total_ns, 3 * MS, 0);
    assert_near(operators_ns_per_run(operators, &operators->sum), 2 * MS, 0);
    assert_string_equal(operators->incomplete, "cut");
    assert_false(summary_is_complete(summary));
    assert_near(summary->dropped, 1, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(runs_that_overlap_keep_their_own_operators),
        cmocka_unit_test(a_parallel_run_takes_its_pools_operators),
        cmocka_unit_test(a_file_that_is_cut_anywhere_says_so),
        cmocka_unit_test(changed_bytes_spare_the_runs_that_follow),
        cmocka_unit_test(the_runtimes_limit_is_noticed_at_the_end_of_a_run),
        SCENE_TEST(operators_find_a_session_that_ended_long_before),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
