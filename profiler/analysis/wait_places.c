#include "profiler/analysis/wait_places.h"

#include "profiler/analysis/own_code.h"

/* Parts of the names of functions in the kernel and the C library, each with a space after it. */
static const struct {
    const char *kind, *signs;
} kinds[] = {
    {"child", "do_wait wait4 waitpid waitid kernel_clone vfork "},
    {"sleep", "nanosleep usleep pause sigsuspend sigtimedwait "},
    {"lock", "futex lll_lock mutex rwlock rwsem sem_wait semop semtimedop cond_ flock setlk "},
    {"disk", "folio_wait wait_on_page wait_on_buffer sync blk_ bio_ jbd2 ext4_ xfs_ btrfs_ filemap "
             "pread pwrite "},
    {"network or pipe", "pipe_ sock sk_wait tcp_ unix_ tty_ poll select recv send accept connect "},
};

static const char *kind_of_name(const char *name)
{
    for (size_t i = 0; i < ARRAY_COUNT(kinds); i++)
        for (const char *sign = kinds[i].signs; *sign; sign += strcspn(sign, " ") + 1)
            if (memmem(name, strlen(name), sign, strcspn(sign, " ")))
                return kinds[i].kind;
    return NULL;
}

/* The innermost function at the location that the program's author wrote, or NO_ID. */
static uint32_t own_function(const struct view *view, const struct location *location)
{
    const struct catalog *catalog = view->catalog;
    struct source_frame frame;

    if (is_system_module(catalog, &catalog->modules.items[location->module]))
        return NO_ID;
    for (uint32_t position = 0; view_next_frame(view, location, &position, &frame);)
        if (!is_system_source(catalog_text(catalog, frame.file)))
            return frame.function;
    return NO_ID;
}

/* Only system code tells the kind: the program's own names may mean anything. */
static struct wait_place place_of(const struct view *view, const struct sample *key)
{
    const struct catalog *catalog = view->catalog;
    struct wait_place place = {.function = NO_ID, .kind = key->preempted ? "preempted" : NULL};
    uint32_t innermost = NO_ID;
    bool is_transfer = false;

    for (uint32_t node = key->stack; node != NO_ID && place.function == NO_ID;
         node = catalog->stacks.items[node].parent) {
        const struct location *location =
            &catalog->locations.items[catalog->stacks.items[node].location];
        const char *name = catalog_function_name(catalog, location->function);

        if (innermost == NO_ID)
            innermost = location->function;
        place.function = own_function(view, location);
        if (place.function == NO_ID && !place.kind)
            place.kind = kind_of_name(name);
        is_transfer |= place.function == NO_ID &&
                       (strncmp(name, "read", 4) == 0 || strncmp(name, "write", 5) == 0);
    }
    if (place.function == NO_ID)
        place.function = innermost;
    if (!place.kind)
        place.kind = is_transfer ? "read or write" : "other";
    return place;
}

static int compare_places(const void *left, const void *right)
{
    const struct wait_place *a = left, *b = right;

    return a->function != b->function ? COMPARE(a->function, b->function)
                                      : strcmp(a->kind, b->kind);
}

static int compare_lengths(const void *left, const void *right)
{
    const struct wait_place *a = left, *b = right;
    int order = compare_places(a, b);

    return order ? order : COMPARE(a->median, b->median);
}

static int compare_totals(const void *left, const void *right)
{
    const struct wait_place *a = left, *b = right;

    return a->cost.weight != b->cost.weight ? COMPARE(b->cost.weight, a->cost.weight)
                                            : compare_places(a, b);
}

/* Adds up the entries of one place, which each hold waits of one length, shortest first. */
static struct wait_place add_up(const struct wait_place *first, const struct wait_place *end)
{
    struct wait_place sum = {
        .function = first->function, .kind = first->kind, .longest = end[-1].median};
    uint64_t shorter = 0;

    for (const struct wait_place *part = first; part < end; part++)
        cost_add(&sum.cost, &part->cost);
    for (const struct wait_place *part = first; part < end && shorter <= sum.cost.samples / 2;
         part++) {
        shorter += part->cost.samples;
        sum.median = part->median;
    }
    return sum;
}

int view_wait_places(const struct view *view, const struct view_event *event, wait_places *places)
{
    size_t kept = 0;

    vec_for_each(row, &event->rows) {
        const struct tally *tally = &view->profile->tallies.items[row->tally];

        if (!view->catalog->events.items[tally->key.event].is_off_cpu || !tally->cost.samples)
            continue;

        struct wait_place place = place_of(view, &tally->key);
        place.cost = tally->cost;
        place.median = tally->cost.weight / tally->cost.samples;
        if (vec_push(places, place))
            return -ENOMEM;
    }
    vec_sort(places, compare_lengths);
    for (size_t first = 0, end = 0; first < places->count; first = end) {
        while (end < places->count &&
               compare_places(&places->items[first], &places->items[end]) == 0)
            end++;
        places->items[kept++] = add_up(places->items + first, places->items + end);
    }
    places->count = kept;
    vec_sort(places, compare_totals);
    return 0;
}
