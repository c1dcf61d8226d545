#include "analysis/task_names.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"

#define TASKS_NAMED (1 << 20)
#define NAME_BYTES 128

static bool set_name(struct task_names *names, uint64_t key, const char *name)
{
    if (names->by_task.count >= TASKS_NAMED || names->texts.list.count >= TASKS_NAMED)
        return true;
    char text[NAME_BYTES];
    uint32_t number = intern_add(&names->texts, text, text_copy(text, sizeof text, name));
    return number != INTERN_NONE &&
           map_put(&names->by_task, key, (void *)intern_value(&names->texts, number));
}

bool task_names_define(struct task_names *names, const struct definition *definition)
{
    const struct process_definition *process = &definition->process;
    const struct thread_definition *thread = &definition->thread;
    if (definition->kind == DEFINITION_PROCESS)
        return set_name(names, task_names_key(process->pid, 0), process->name);
    return definition->kind != DEFINITION_THREAD ||
           set_name(names, task_names_key(thread->pid, thread->tid), thread->name);
}

const char *task_names_get(const struct task_names *names, int64_t pid, int64_t tid)
{
    const char *name = map_get(&names->by_task, task_names_key(pid, tid));
    return name ? name : "";
}

void task_names_describe(const struct task_names *names, int64_t pid, int64_t tid, char *out,
                         size_t capacity)
{
    const char *process = task_names_get(names, pid, 0);
    const char *thread = tid ? task_names_get(names, pid, tid) : "";
    snprintf(out, capacity, "%s (pid %" PRId64 ") %s (tid %" PRId64 ")",
             *process ? process : "process", pid, *thread ? thread : "thread", tid);
}

void task_names_free(struct task_names *names)
{
    intern_free(&names->texts);
    map_free(&names->by_task);
}
