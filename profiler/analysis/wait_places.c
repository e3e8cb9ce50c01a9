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

/* What a stack says about a wait, from its innermost frame out to the program's own code. */
struct wait_signs {
    uint32_t function; /* the program's own, or NO_ID */
    uint32_t stand_in; /* the innermost outside the kernel and the C library, or NO_ID */
    uint8_t kind;      /* a position in `kinds` plus 1, or 0 */
    bool is_transfer;
    bool is_known;
};

static uint8_t kind_of_name(const char *name)
{
    size_t length = strlen(name);

    for (size_t i = 0; i < ARRAY_COUNT(kinds); i++)
        for (const char *sign = kinds[i].signs; *sign; sign += strcspn(sign, " ") + 1)
            if (memmem(name, length, sign, strcspn(sign, " ")))
                return (uint8_t)(i + 1);
    return 0;
}

/* The innermost function at the location that the program's author wrote, or NO_ID. */
static uint32_t own_function(const struct view *view, const struct location *location)
{
    const struct catalog *catalog = view->catalog;
    struct source_frame frame;

    if (is_system_module(catalog, &catalog->modules.items[location->module]) ||
        is_system_generated(catalog, location->function))
        return NO_ID;
    for (uint32_t position = 0; view_next_frame(view, location, &position, &frame);)
        if (!is_system_source(catalog_text(catalog, frame.file)))
            return frame.function;
    return NO_ID;
}

/* Only system code tells the kind: the program's own names may mean anything. */
static struct wait_signs signs_of_location(const struct view *view, const struct location *location)
{
    const char *name = catalog_function_name(view->catalog, location->function);
    const struct module_info *module = &view->catalog->modules.items[location->module];
    struct wait_signs signs = {
        .function = own_function(view, location),
        .stand_in = is_kernel_or_libc(view->catalog, module) ? NO_ID : location->function,
        .is_known = true,
    };

    if (signs.function == NO_ID && module->kind != MODULE_JIT) {
        signs.kind = kind_of_name(name);
        signs.is_transfer = strncmp(name, "read", 4) == 0 || strncmp(name, "write", 5) == 0;
    }
    return signs;
}

/* For the caller to free; NULL when memory runs out. */
static struct wait_signs *signs_by_stack(const struct view *view)
{
    const struct catalog *catalog = view->catalog;
    struct wait_signs *by_location = calloc(catalog->locations.count + 1, sizeof(*by_location));
    struct wait_signs *by_stack =
        by_location ? calloc(catalog->stacks.count + 1, sizeof(*by_stack)) : NULL;

    for (size_t id = 0; by_stack && id < catalog->stacks.count; id++) {
        const struct stack_node *node = &catalog->stacks.items[id];
        struct wait_signs *signs = &by_stack[id];

        if (!by_location[node->location].is_known)
            by_location[node->location] =
                signs_of_location(view, &catalog->locations.items[node->location]);
        *signs = by_location[node->location];
        if (signs->function != NO_ID || node->parent == NO_ID)
            continue;
        signs->function = by_stack[node->parent].function;
        signs->is_transfer |= by_stack[node->parent].is_transfer;
        if (signs->stand_in == NO_ID)
            signs->stand_in = by_stack[node->parent].stand_in;
        if (!signs->kind)
            signs->kind = by_stack[node->parent].kind;
    }
    free(by_location);
    return by_stack;
}

static struct wait_place place_of(const struct catalog *catalog, const struct tally_key *key,
                                  const struct wait_signs *signs)
{
    struct wait_place place = {.function =
                                   signs->function != NO_ID ? signs->function : signs->stand_in};

    if (place.function == NO_ID)
        place.function =
            catalog->locations.items[catalog->stacks.items[key->stack].location].function;
    if (key->preempted)
        place.kind = "preempted";
    else if (signs->kind)
        place.kind = kinds[signs->kind - 1].kind;
    else
        place.kind = signs->is_transfer ? "read or write" : "other";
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

static int add_rows(const struct view *view, const struct view_event *event, wait_places *places)
{
    struct wait_signs *signs = signs_by_stack(view);
    int result = signs ? 0 : -ENOMEM;

    for (size_t i = 0; !result && i < event->rows.count; i++) {
        const struct tally *tally = &view->profile->tallies.items[event->rows.items[i].tally];

        if (!view->catalog->events.items[tally->key.event].is_off_cpu || !tally->cost.samples)
            continue;

        struct wait_place place = place_of(view->catalog, &tally->key, &signs[tally->key.stack]);
        place.cost = tally->cost;
        place.median = tally->cost.weight / tally->cost.samples;
        result = vec_push(places, place);
    }
    free(signs);
    return result;
}

int view_wait_places(const struct view *view, const struct view_event *event, wait_places *places)
{
    size_t kept = 0;

    if (view_event_has_waits(view, event) && add_rows(view, event, places))
        return -ENOMEM;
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
