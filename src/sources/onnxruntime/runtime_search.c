#include "sources/onnxruntime/runtime_search.h"

#include <stdlib.h>

#include "base/array.h"
#include "os/processes.h"
#include "os/thread.h"

#define FIRST_PAUSE_NS (50 * NS_PER_MS)
#define LONGEST_PAUSE_NS (10 * NS_PER_S)
#define LONGEST_SLEEP_NS NS_PER_S /* so that a new process is not left waiting */
#define STOPPED_SLEEP_NS (3600 * NS_PER_S)
#define LOOKS_PER_STEP 8

struct candidate {
    int32_t pid;
    int64_t due_ns, pause_ns;
};

struct runtime_search {
    struct os_mutex *mutex; /* for the candidates */
    ARRAY(struct candidate) candidates;
    _Atomic bool stopped;
    _Atomic int32_t found_pid;
};

struct runtime_search *runtime_search_create(void)
{
    struct runtime_search *search = calloc(1, sizeof *search);
    if (search && (search->mutex = os_mutex_create()))
        return search;
    free(search);
    return NULL;
}

void runtime_search_destroy(struct runtime_search *search)
{
    if (!search)
        return;
    os_mutex_destroy(search->mutex);
    free(search->candidates.items);
    free(search);
}

void runtime_search_add(struct runtime_search *search, int32_t pid)
{
    if (search->stopped)
        return;
    os_mutex_lock(search->mutex);
    /* Without memory, only the wording of a reason suffers. */
    (void)ARRAY_PUSH(search->candidates, (struct candidate){pid, 0, FIRST_PAUSE_NS});
    os_mutex_unlock(search->mutex);
}

void runtime_search_remove(struct runtime_search *search, int32_t pid)
{
    os_mutex_lock(search->mutex);
    for (size_t i = search->candidates.count; i-- > 0;) {
        if (search->candidates.items[i].pid == pid)
            ARRAY_SWAP_REMOVE(search->candidates, i);
    }
    os_mutex_unlock(search->mutex);
}

void runtime_search_stop(struct runtime_search *search)
{
    search->stopped = true;
}

int64_t runtime_search_step(struct runtime_search *search, int64_t now_ns)
{
    if (search->stopped)
        return now_ns + STOPPED_SLEEP_NS;

    int32_t due[LOOKS_PER_STEP];
    size_t due_count = 0;
    os_mutex_lock(search->mutex);
    int64_t next_ns = search->candidates.count ? now_ns + LONGEST_SLEEP_NS : now_ns;
    for (size_t i = 0; i < search->candidates.count; i++) {
        struct candidate *candidate = &search->candidates.items[i];
        if (candidate->due_ns <= now_ns && due_count < LOOKS_PER_STEP) {
            due[due_count++] = candidate->pid;
            candidate->due_ns = now_ns + candidate->pause_ns;
            candidate->pause_ns = min_i64(candidate->pause_ns * 3 / 2, LONGEST_PAUSE_NS);
        }
        next_ns = min_i64(next_ns, candidate->due_ns);
    }
    os_mutex_unlock(search->mutex);

    for (size_t i = 0; i < due_count && !search->stopped; i++) {
        if (os_process_has_runtime(due[i])) {
            search->found_pid = due[i];
            search->stopped = true;
        }
    }
    return max_i64(next_ns, now_ns + FIRST_PAUSE_NS);
}

int32_t runtime_search_result(struct runtime_search *search)
{
    return search->found_pid;
}
