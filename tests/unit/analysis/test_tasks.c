/* Which process or thread a track belongs to, and what is kept of many. */
#include <math.h>

#include "analysis/scene.h"
#include "support/unit.h"

static uint32_t use_cpu(struct scene *scene, int64_t pid, int64_t tid, int64_t at_ms, int64_t ns)
{
    uint32_t track =
        scene_track(scene, METRIC_CPU_TIME, tid ? SCOPE_THREAD : SCOPE_PROCESS, pid, tid);
    scene_sample(scene, track, at_ms, 0);
    scene_sample(scene, track, at_ms + 1, ns);
    return track;
}

static void assert_task(const struct task_list *list, size_t index, const char *name, double ns)
{
    assert_true(index < list->kept.count);
    assert_string_equal(list->kept.items[index]->name, name);
    assert_near(list->kept.items[index]->measures[METRIC_CPU_TIME].total, ns, 0);
}

static void a_track_may_come_a_chunk_before_its_owner(void **state)
{
    struct scene *scene = *state;
    use_cpu(scene, SCENE_PID, 7, 0, 30);
    use_cpu(scene, SCENE_PID, 0, 0, 50);
    scene_flush(scene, 10);
    scene_thread(scene, SCENE_PID, 7, "worker");
    scene_thread(scene, SCENE_PID, 8, "sleeper");
    scene_process(scene, SCENE_PID, "app");
    scene_end(scene, 20);

    const struct summary *summary = scene_analyse(scene);
    assert_int_equal(summary->tasks.processes.kept.count, 1);
    assert_task(&summary->tasks.processes, 0, "app", 50);
    const struct task_list *threads = &summary_target(summary)->threads;
    assert_int_equal(threads->kept.count, 2);
    assert_task(threads, 0, "worker", 30);
    assert_near(tasks_thread_ns(&summary->tasks, threads->kept.items[1], METRIC_CPU_TIME), 0, 0);
    assert_true(isnan(tasks_thread_ns(&summary->tasks, threads->kept.items[1], METRIC_CPU_WAIT)));
}

static void a_track_may_end_a_chunk_before_its_owner_is_defined(void **state)
{
    struct scene *scene = *state;
    recorder_retire(scene->recorder, use_cpu(scene, SCENE_PID, 0, 0, 50), scene_ns(2));
    scene_flush(scene, 10);
    recorder_retire(scene->recorder, scene_process(scene, SCENE_PID, "true"), scene_ns(3));
    scene_end(scene, 20);

    const struct summary *summary = scene_analyse(scene);
    assert_int_equal(summary->tasks.processes.kept.count, 1);
    assert_task(&summary->tasks.processes, 0, "true", 50);
    assert_non_null(summary_target(summary));
}

static void a_pid_reused_within_a_chunk_is_another_process(void **state)
{
    struct scene *scene = *state;
    recorder_retire(scene->recorder, scene_process(scene, 5, "first"), scene_ns(5));
    recorder_retire(scene->recorder, use_cpu(scene, 5, 0, 0, 300), scene_ns(5));
    recorder_retire(scene->recorder, use_cpu(scene, 5, 0, 10, 200), scene_ns(15));
    recorder_retire(scene->recorder, scene_process(scene, 5, "second"), scene_ns(15));
    scene_process(scene, 5, "third");
    use_cpu(scene, 5, 0, 20, 100);
    scene_thread(scene, 5, 5, "of third");
    scene_end(scene, 30);

    const struct task_list *processes = &scene_analyse(scene)->tasks.processes;
    assert_int_equal(processes->kept.count, 3);
    assert_task(processes, 0, "first", 300);
    assert_task(processes, 1, "second", 200);
    assert_task(processes, 2, "third", 100);
    assert_task(&processes->kept.items[2]->threads, 0, "of third", 0);
}

static void a_range_lists_only_what_lived_in_it(void **state)
{
    struct scene *scene = *state;
    const char *const names[] = {"early", "middle", "late"};
    for (int64_t i = 0; i < 3; i++) {
        recorder_retire(scene->recorder, scene_process(scene, 5 + i, names[i]),
                        scene_ns(i * 100 + 50));
        recorder_retire(scene->recorder, use_cpu(scene, 5 + i, 0, i * 100, 9),
                        scene_ns(i * 100 + 50));
    }
    scene_end(scene, 300);
    scene->options = (struct analysis_options){.from_ns = 90 * MS, .to_ns = 190 * MS};
    const struct task_list *processes = &scene_analyse(scene)->tasks.processes;
    assert_int_equal(processes->kept.count, 1);
    assert_task(processes, 0, "middle", 9);
}

static void of_many_the_busiest_stay_and_no_time_is_lost(void **state)
{
    enum {
        COUNT = 10000
    };
    struct scene *scene = *state;
    scene_process(scene, SCENE_PID, "app");
    for (int64_t i = 1; i <= COUNT; i++) {
        int64_t id = 1000 + i % 700, end_ns = scene_ns(i + 1);
        recorder_retire(scene->recorder, scene_process(scene, id, "child"), end_ns);
        recorder_retire(scene->recorder, use_cpu(scene, id, 0, i, i), end_ns);
        recorder_retire(scene->recorder, scene_thread(scene, SCENE_PID, id, "thread"), end_ns);
        recorder_retire(scene->recorder, use_cpu(scene, SCENE_PID, id, i, i), end_ns);
        if (i % 500 == 0)
            scene_flush(scene, i + 1);
    }
    scene_end(scene, COUNT + 2);

    const struct summary *summary = scene_analyse(scene);
    const struct task_list *lists[] = {&summary_target(summary)->threads,
                                       &summary->tasks.processes};
    for (size_t i = 0; i < 2; i++) {
        double total = lists[i]->omitted.cpu_ns;
        for (size_t j = 0; j < lists[i]->kept.count; j++)
            total += lists[i]->kept.items[j]->measures[METRIC_CPU_TIME].total;
        assert_near(total, COUNT * (COUNT + 1.0) / 2, 0);
        assert_true(lists[i]->kept.count < COUNT / 2);
        assert_int_equal(lists[i]->kept.count + lists[i]->omitted.count, COUNT + i);
        assert_task(lists[i], i, i ? "child" : "thread", COUNT);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCENE_TEST(a_track_may_come_a_chunk_before_its_owner),
        SCENE_TEST(a_track_may_end_a_chunk_before_its_owner_is_defined),
        SCENE_TEST(a_pid_reused_within_a_chunk_is_another_process),
        SCENE_TEST(a_range_lists_only_what_lived_in_it),
        SCENE_TEST(of_many_the_busiest_stay_and_no_time_is_lost),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
