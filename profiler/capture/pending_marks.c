#include "profiler/capture/pending_marks.h"

int pending_marks_add(struct pending_marks *marks, uint64_t time, enum mark_kind kind,
                      const char *text)
{
    struct pending_mark mark = {time, kind, strdup(text)};

    if (mark.text && vec_push(&marks->list, mark) == 0)
        return 0;
    free(mark.text);
    return -ENOMEM;
}

int pending_marks_enter(struct pending_marks *marks, uint64_t time, struct resolver *resolver,
                        struct error *error)
{
    int result = 0, count = 0;

    for (; result == 0 && marks->entered < marks->list.count; marks->entered++, count++) {
        struct pending_mark *mark = &marks->list.items[marks->entered];

        if (mark->time >= time)
            break;
        result = resolver_mark(resolver, mark->time, mark->kind, mark->text, error);
        free(mark->text);
        mark->text = NULL;
    }
    if (marks->entered > marks->list.count / 2) {
        marks->list.count -= marks->entered;
        memmove(marks->list.items, marks->list.items + marks->entered,
                marks->list.count * sizeof(*marks->list.items));
        marks->entered = 0;
    }
    return result ? result : count;
}

void pending_marks_free(struct pending_marks *marks)
{
    vec_for_each(mark, &marks->list)
        free(mark->text);
    vec_free(&marks->list);
}
