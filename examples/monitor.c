/* Monitors its own work, and saves the recording.
 *
 *     cc monitor.c $(pkg-config --cflags --libs inferspy) -o monitor && ./monitor out.ispy
 */
#include <inferspy.h>
#include <stdio.h>

static void work(void)
{
    for (volatile int i = 0; i < 1000000; i = i + 1)
        continue;
}

static inferspy_result record(inferspy_monitor *monitor, const char *path)
{
    inferspy_result result = inferspy_monitor_start(monitor);
    for (int i = 0; i < 20 && result == INFERSPY_OK; i++) {
        int64_t start_ns = inferspy_now_ns();
        work();
        result = inferspy_monitor_mark(monitor, "work", start_ns, inferspy_now_ns());
    }
    inferspy_statistics statistics = {.size = sizeof statistics};
    if (result || (result = inferspy_monitor_stop(monitor)) ||
        (result = inferspy_monitor_statistics(monitor, &statistics)))
        return result;
    printf("%.3f s of CPU, and at most %.0f bytes\n", statistics.cpu_seconds,
           statistics.rss_bytes_max);
    return inferspy_monitor_save(monitor, path, 1);
}

int main(int count, char **words)
{
    inferspy_monitor *monitor = NULL;
    inferspy_result result = inferspy_monitor_create(NULL, &monitor);
    if (result == INFERSPY_OK)
        result = record(monitor, count > 1 ? words[1] : "monitor.ispy");
    if (result != INFERSPY_OK)
        fprintf(stderr, "%s\n", inferspy_last_error());
    inferspy_monitor_destroy(monitor);
    return result != INFERSPY_OK;
}
