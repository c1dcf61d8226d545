#include "analysis/marks.h"

#include <stdlib.h>
#include <string.h>

bool marks_add(struct marks *marks, const struct range *range, const struct mark *mark)
{
    if (mark->kind != MARK_USER || !range_holds(range, mark->start_ns))
        return true;
    size_t length = strlen(mark->name);
    uint32_t number = intern_find(&marks->names, mark->name, length);
    if (number == INTERN_NONE && marks->kept.count == MARK_NAMES_KEPT) {
        marks->omitted++;
        return true;
    }
    if (number == INTERN_NONE) {
        number = intern_add(&marks->names, mark->name, length);
        if (number == INTERN_NONE ||
            !ARRAY_PUSH(marks->kept, (struct marked){.name = intern_value(&marks->names, number)}))
            return false;
    }
    return histogram_add(&marks->kept.items[number].duration_ns, mark->end_ns - mark->start_ns);
}

static int longest_first(const void *left, const void *right)
{
    const struct marked *a = left, *b = right;
    if (a->duration_ns.sum != b->duration_ns.sum)
        return a->duration_ns.sum < b->duration_ns.sum ? 1 : -1;
    return strcmp(a->name, b->name);
}

void marks_finish(struct marks *marks)
{
    if (marks->kept.count)
        qsort(marks->kept.items, marks->kept.count, sizeof *marks->kept.items, longest_first);
}

void marks_free(struct marks *marks)
{
    for (size_t i = 0; i < marks->kept.count; i++)
        histogram_free(&marks->kept.items[i].duration_ns);
    free(marks->kept.items);
    intern_free(&marks->names);
}
