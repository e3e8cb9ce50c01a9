#include "symbolize/jit/code_table.h"

#include <string.h>

#define MAX_RUN 512
/* A run has room for its ranges, rounded up to a multiple of this. */
#define RUN_STEP 32

const struct jit_code *code_table_next(const struct code_table *table, uint64_t address)
{
    size_t place = vec_count_up_to(&table->runs, end, address);

    if (place == table->runs.count)
        return NULL;

    const struct code_run *run = &table->runs.items[place];
    return &run->items[vec_count_up_to(run, end, address)];
}

static int resize(struct code_run *run, size_t room)
{
    struct jit_code *items = realloc(run->items, room * sizeof(*items));

    if (!items)
        return -ENOMEM;
    run->items = items;
    return 0;
}

/* Adds a run at `place` with a copy of these ranges, which may be those of another run. */
static int add_run(struct code_table *table, size_t place, const struct jit_code *codes,
                   size_t count)
{
    struct code_run run = {.end = codes[count - 1].end, .count = count};

    if (vec_reserve(&table->runs, table->runs.count + 1) ||
        resize(&run, (count + RUN_STEP - 1) / RUN_STEP * RUN_STEP))
        return -ENOMEM;
    memcpy(run.items, codes, count * sizeof(*codes));

    struct code_run *at = &table->runs.items[place];
    memmove(at + 1, at, (table->runs.count++ - place) * sizeof(*at));
    *at = run;
    return 0;
}

static int halve_run(struct code_table *table, size_t place)
{
    if (add_run(table, place + 1, table->runs.items[place].items + MAX_RUN / 2, MAX_RUN / 2))
        return -ENOMEM;

    struct code_run *run = &table->runs.items[place];
    run->count = MAX_RUN / 2;
    run->end = run->items[run->count - 1].end;
    return resize(run, run->count);
}

int code_table_insert(struct code_table *table, const struct jit_code *code)
{
    if (!table->runs.count)
        return add_run(table, 0, code, 1);

    size_t place = vec_count_up_to(&table->runs, end, code->start);
    place -= place == table->runs.count;

    struct code_run *run = &table->runs.items[place];
    if (run->count == MAX_RUN)
        return halve_run(table, place) ? -ENOMEM : code_table_insert(table, code);
    if (run->count % RUN_STEP == 0 && resize(run, run->count + RUN_STEP))
        return -ENOMEM;

    size_t at = vec_count_up_to(run, end, code->start);
    memmove(run->items + at + 1, run->items + at, (run->count++ - at) * sizeof(*code));
    run->items[at] = *code;
    run->end = run->items[run->count - 1].end;
    return 0;
}

void code_table_remove(struct code_table *table, uint64_t address)
{
    size_t place = vec_count_up_to(&table->runs, end, address);
    struct code_run *run = &table->runs.items[place];
    size_t at = vec_count_up_to(run, end, address);

    memmove(run->items + at, run->items + at + 1, (--run->count - at) * sizeof(*run->items));
    if (run->count) {
        run->end = run->items[run->count - 1].end;
        return;
    }
    free(run->items);
    memmove(run, run + 1, (--table->runs.count - place) * sizeof(*run));
}

void code_table_free(struct code_table *table)
{
    vec_for_each(run, &table->runs)
        free(run->items);
    vec_free(&table->runs);
}
