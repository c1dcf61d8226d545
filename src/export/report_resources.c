/* The text report's tables of what the program and the machine were doing. */
#include <inttypes.h>
#include <math.h>

#include "base/units.h"
#include "export/report_sections.h"

#define PROCESSES_SHOWN 5
#define THREADS_SHOWN 6
#define CPUS_SPELT_OUT 8
#define CPUS_A_LINE 48

typedef struct quantity formatter(double);

static void write_titles(struct page *page, const char *const *titles, size_t count)
{
    page_skip_to(page, PAGE_LABEL_COLUMNS);
    for (size_t i = 0; i < count; i++)
        page_right(page, TONE_FAINT, PAGE_CELL_COLUMNS, titles[i]);
    page_end_line(page);
}

static void write_spread_heading(struct page *page, const char *title)
{
    static const char *const titles[] = {"min", "mean", "max"};
    page_heading(page, title);
    write_titles(page, titles, COUNT_OF(titles));
}

/* `top` is the least that a full bar stands for, in the measure's own unit. */
static void write_spread(struct page *page, const char *label, struct spread spread,
                         formatter *format, const struct measure *measure, double top)
{
    if (isnan(spread.mean))
        return;
    page_label(page, label);
    page_right(page, TONE_PLAIN, PAGE_CELL_COLUMNS, format(spread.min).text);
    page_right(page, TONE_STRONG, PAGE_CELL_COLUMNS, format(spread.mean).text);
    page_right(page, TONE_PLAIN, PAGE_CELL_COLUMNS, format(spread.max).text);
    page_skip_to(page, page->column + 3);
    page_sparkline(page, measure->trend, top);
}

static void write_gauge(struct page *page, const char *label, const struct measure *measure,
                        formatter *format)
{
    write_spread(page, label, measure_spread(measure, 1), format, measure, 0);
}

static void add_total(struct phrase *phrase, const struct measure *measure, formatter *format,
                      const char *words)
{
    if (measure->known)
        phrase_add(phrase, ", ", "%s%s", format(measure->total).text, words);
}

/* Writes the phrase if it has any words, and empties it. */
static void write_phrase(struct page *page, const char *label, struct phrase *phrase)
{
    if (!phrase->length)
        return;
    page_label(page, label);
    page_wrap(page, TONE_PLAIN, "%s", phrase->text);
    phrase->length = 0;
}

static int64_t process_count(const struct summary *summary)
{
    return (int64_t)summary->tasks.processes.kept.count + summary->tasks.processes.omitted.count;
}

static void write_target(struct page *page, const struct summary *summary)
{
    const struct measure *target = summary->target;
    const struct measure *cpu = &target[METRIC_CPU_TIME];
    bool several = process_count(summary) > 1;
    if (!cpu->known && !target[METRIC_RSS].known) {
        page_heading(page, "Process:");
        page_skip_to(page, page->column + 1);
        page_wrap(page, TONE_PLAIN, "%s",
                  summary_is_imported(summary) ? "the trace does not show what it used"
                                               : "too few readings to say what it used");
        return;
    }
    write_spread_heading(page, !several                       ? "Process"
                               : summary_is_imported(summary) ? "Processes, summed"
                                                              : "Process tree");
    write_spread(page, "CPU, of one core", summary_core_percent(summary, cpu), format_percent, cpu,
                 1);
    write_gauge(page, "resident (RSS)", &target[METRIC_RSS], format_bytes);
    write_gauge(page, "own share (PSS)", &target[METRIC_PSS], format_bytes);
    write_gauge(page, "private bytes", &target[METRIC_PRIVATE_BYTES], format_bytes);
    write_gauge(page, "virtual size", &target[METRIC_VMS], format_bytes);
    write_gauge(page, "threads", &target[METRIC_THREADS], format_number);
    write_gauge(page, "handles", &target[METRIC_HANDLES], format_number);

    struct phrase phrase = {0};
    add_total(&phrase, cpu, format_duration, "");
    add_total(&phrase, &target[METRIC_CPU_WAIT], format_duration, " waiting");
    add_total(&phrase, &target[METRIC_CONTEXT_SWITCHES], format_count, " context switches");
    write_phrase(page, "CPU time", &phrase);
    add_total(&phrase, &target[METRIC_PAGE_FAULTS], format_count, "");
    add_total(&phrase, &target[METRIC_MAJOR_FAULTS], format_count, " major");
    write_phrase(page, "page faults", &phrase);
    add_total(&phrase, &target[METRIC_IO_READ], format_bytes, " read");
    add_total(&phrase, &target[METRIC_IO_WRITE], format_bytes, " written");
    if (target[METRIC_DISK_READ].total > 0)
        add_total(&phrase, &target[METRIC_DISK_READ], format_bytes, " from disk");
    if (target[METRIC_DISK_WRITE].total > 0)
        add_total(&phrase, &target[METRIC_DISK_WRITE], format_bytes, " to disk");
    write_phrase(page, "I/O", &phrase);
    if (several && target[METRIC_RSS].known) {
        page_skip_to(page, 2);
        page_wrap(page, TONE_FAINT, "Summed RSS counts shared pages once a process%s.",
                  target[METRIC_PSS].known ? "; PSS divides them" : "");
    }
}

/* Starts a row of a table of tasks. */
static void write_task(struct page *page, const struct summary *summary, const struct task *task,
                       double cpu_ns)
{
    struct phrase id = {0};
    phrase_add(&id, "", "%" PRId64, task->tid ? task->tid : task->pid);
    page_label(page, task->name && *task->name ? task->name : "?");
    page_right(page, TONE_PLAIN, PAGE_CELL_COLUMNS, id.text);
    page_right(page, TONE_STRONG, PAGE_CELL_COLUMNS, format_duration(cpu_ns).text);
    double percent = summary->duration_ns ? 100 * cpu_ns / (double)summary->duration_ns : NAN;
    page_right(page, TONE_PLAIN, PAGE_CELL_COLUMNS, format_percent(percent).text);
}

static void write_rest(struct page *page, int64_t count, double cpu_ns)
{
    if (!count)
        return;
    struct phrase label = {0};
    phrase_add(&label, "", "%s more", format_count((double)count).text);
    page_skip_to(page, 2);
    page_left(page, TONE_FAINT, PAGE_LABEL_COLUMNS + PAGE_CELL_COLUMNS - 2, label.text);
    page_right(page, TONE_FAINT, PAGE_CELL_COLUMNS, format_duration(cpu_ns).text);
    page_end_line(page);
}

static void write_processes(struct page *page, const struct summary *summary)
{
    static const char *const titles[] = {"pid", "CPU time", "CPU %", "peak RSS"};
    const struct task_list *processes = &summary->tasks.processes;
    if (process_count(summary) < 2)
        return;
    page_heading(page, "Processes");
    write_titles(page, titles, COUNT_OF(titles));
    struct omitted_tasks rest = processes->omitted;
    for (size_t i = 0; i < processes->kept.count; i++) {
        const struct task *process = processes->kept.items[i];
        if (i >= PROCESSES_SHOWN) {
            rest.count++;
            rest.cpu_ns += process->measures[METRIC_CPU_TIME].total;
            continue;
        }
        write_task(page, summary, process, measure_total(&process->measures[METRIC_CPU_TIME]));
        page_right(page, TONE_PLAIN, PAGE_CELL_COLUMNS,
                   format_bytes(measure_spread(&process->measures[METRIC_RSS], 1).max).text);
        page_end_line(page);
    }
    write_rest(page, rest.count, summary->target[METRIC_CPU_TIME].known ? rest.cpu_ns : NAN);
}

struct busiest_threads {
    const struct task *threads[THREADS_SHOWN + 1];
    size_t count;
    struct omitted_tasks rest;
};

static double cpu_ns_of(const struct task *task)
{
    return task->measures[METRIC_CPU_TIME].total;
}

static void rank_thread(struct busiest_threads *busiest, const struct task *thread)
{
    size_t place = busiest->count++;
    for (; place && cpu_ns_of(busiest->threads[place - 1]) < cpu_ns_of(thread); place--)
        busiest->threads[place] = busiest->threads[place - 1];
    busiest->threads[place] = thread;
    const struct task *last = busiest->threads[busiest->count - 1];
    if (busiest->count > THREADS_SHOWN || cpu_ns_of(last) == 0) {
        busiest->count--;
        busiest->rest.count++;
        busiest->rest.cpu_ns += cpu_ns_of(last);
    }
}

static void write_threads(struct page *page, const struct summary *summary)
{
    static const char *const titles[] = {"tid", "CPU time", "CPU %", "waiting", "pid"};
    const struct tasks *tasks = &summary->tasks;
    struct busiest_threads busiest = {0};
    for (size_t i = 0; i < tasks->processes.kept.count; i++) {
        const struct task_list *threads = &tasks->processes.kept.items[i]->threads;
        busiest.rest.count += threads->omitted.count;
        busiest.rest.cpu_ns += threads->omitted.cpu_ns;
        for (size_t j = 0; j < threads->kept.count; j++)
            rank_thread(&busiest, threads->kept.items[j]);
    }
    if (!busiest.count)
        return;
    bool several = process_count(summary) > 1;
    page_heading(page, "Busiest threads");
    write_titles(page, titles, COUNT_OF(titles) - !several);
    for (size_t i = 0; i < busiest.count; i++) {
        const struct task *thread = busiest.threads[i];
        struct phrase pid = {0};
        if (several)
            phrase_add(&pid, "", "%" PRId64, thread->pid);
        write_task(page, summary, thread, cpu_ns_of(thread));
        page_right(page, TONE_PLAIN, PAGE_CELL_COLUMNS,
                   format_duration(tasks_thread_ns(tasks, thread, METRIC_CPU_WAIT)).text);
        page_right(page, TONE_PLAIN, PAGE_CELL_COLUMNS, pid.text);
        page_end_line(page);
    }
    write_rest(page, busiest.rest.count, busiest.rest.cpu_ns);
}

static void write_each_cpu(struct page *page, const struct summary *summary)
{
    size_t count = summary->cpus.count;
    if (count <= CPUS_SPELT_OUT) {
        struct phrase phrase = {0};
        for (size_t i = 0; count > 1 && i < count; i++)
            phrase_add(&phrase, "  ", "%s",
                       format_percent(summary_cpu_percent(summary->cpus.items[i]).mean).text);
        write_phrase(page, "each CPU", &phrase);
        return;
    }
    for (size_t first = 0; first < count; first += CPUS_A_LINE) {
        double percents[CPUS_A_LINE];
        size_t shown = 0;
        for (; shown < CPUS_A_LINE && first + shown < count; shown++)
            percents[shown] = summary_cpu_percent(summary->cpus.items[first + shown]).mean;
        page_label(page, first ? "" : "each CPU");
        page_bars(page, percents, shown, 100);
        page_end_line(page);
    }
}

static void write_memory(struct page *page, const struct measure *scope)
{
    const struct measure *used = &scope[METRIC_MEMORY_USED];
    double total = measure_last(&scope[METRIC_MEMORY_TOTAL]);
    struct phrase label = {0};
    phrase_add(&label, "", "RAM, of %s", format_bytes(total).text);
    if (total > 0)
        write_spread(page, label.text, summary_memory_percent(scope), format_percent, used, total);
    else
        write_gauge(page, "memory", used, format_bytes);
}

static void write_machine(struct page *page, const struct summary *summary)
{
    const struct measure *system = summary->system;
    double cpus = (double)summary->recording.cpu_count;
    if (!system[METRIC_CPU_TIME].known && !system[METRIC_MEMORY_USED].known)
        return;
    struct phrase phrase = {0};
    phrase_add(&phrase, "", "CPU, of %s", format_count(cpus).text);
    write_spread_heading(page, "Host machine");
    write_spread(page, phrase.text, summary_system_cpu_percent(summary), format_percent,
                 &system[METRIC_CPU_TIME], cpus);
    write_memory(page, system);
    if (!isnan(summary_system_cpu_percent(summary).mean))
        write_each_cpu(page, summary);
    phrase.length = 0;
    add_total(&phrase, &system[METRIC_DISK_READ], format_bytes, " read");
    add_total(&phrase, &system[METRIC_DISK_WRITE], format_bytes, " written");
    write_phrase(page, "disk", &phrase);
    add_total(&phrase, &system[METRIC_NET_RX], format_bytes, " received");
    add_total(&phrase, &system[METRIC_NET_TX], format_bytes, " sent");
    write_phrase(page, "network", &phrase);
}

/* A cgroup without limits says nothing that the other sections do not. */
static void write_cgroup(struct page *page, const struct summary *summary)
{
    const struct measure *cgroup = summary->cgroup;
    double cores = measure_last(&cgroup[METRIC_CPU_LIMIT]) / 1000;
    bool throttled = cgroup[METRIC_THROTTLED_PERIODS].total > 0;
    if (!(cores > 0) && !throttled && !cgroup[METRIC_MEMORY_TOTAL].known)
        return;
    write_spread_heading(page, "Cgroup limits");
    struct phrase phrase = {0};
    phrase_add(&phrase, "", "CPU, of %s", format_number(cores).text);
    if (cores > 0) {
        write_spread(page, phrase.text, measure_spread(&cgroup[METRIC_CPU_TIME], 100 / cores),
                     format_percent, &cgroup[METRIC_CPU_TIME], cores);
    }
    write_memory(page, cgroup);
    if (throttled) {
        page_label(page, "throttled");
        page_wrap(page, TONE_WARNING, "for %s summed over CPUs, in %s of its periods",
                  format_duration(measure_total(&cgroup[METRIC_THROTTLED_TIME])).text,
                  format_percent(summary_throttled_percent(summary)).text);
    } else if (cores > 0 && cgroup[METRIC_THROTTLED_PERIODS].known) {
        page_label(page, "throttled");
        page_wrap(page, TONE_PLAIN, "never");
    }
}

void report_resources(struct page *page, const struct summary *summary)
{
    write_target(page, summary);
    write_processes(page, summary);
    write_threads(page, summary);
    write_machine(page, summary);
    write_cgroup(page, summary);
}
