#include "symbolize/unwind/expression.h"

#include <dwarf.h>

#define MAX_DEPTH 64
#define MAX_STEPS 1024
#define BRANCH_BYTES 3

struct evaluation {
    const struct machine *machine;
    const Dwarf_Op *first, *next;
    uint64_t values[MAX_DEPTH];
    size_t depth;
    enum fetch status; /* the first failure stays */
};

int32_t expression_add(struct expression_pool *pool, const Dwarf_Op *operations, size_t count)
{
    size_t place = pool->operations.count;

    if (count > EXPRESSION_MAX_OPERATIONS)
        return -E2BIG;
    if (vec_reserve(&pool->operations, place + count + 1))
        return -ENOMEM;
    for (size_t i = 0; i < count; i++)
        pool->operations.items[place + i] = operations[i];
    pool->operations.items[place + count] = (Dwarf_Op){0};
    pool->operations.count += count + 1;
    return (int32_t)place;
}

static uint64_t fail(struct evaluation *run, enum fetch status)
{
    if (run->status == FETCH_DONE)
        run->status = status;
    return 0;
}

static void push(struct evaluation *run, uint64_t value)
{
    if (run->depth == MAX_DEPTH)
        fail(run, FETCH_UNKNOWN);
    else
        run->values[run->depth++] = value & run->machine->word_mask;
}

static uint64_t peek(struct evaluation *run, uint64_t below_top)
{
    return below_top < run->depth ? run->values[run->depth - 1 - below_top]
                                  : fail(run, FETCH_UNKNOWN);
}

static uint64_t pop(struct evaluation *run)
{
    return run->depth ? run->values[--run->depth] : fail(run, FETCH_UNKNOWN);
}

static int64_t as_signed(const struct evaluation *run, uint64_t value)
{
    return run->machine->word_size == 4 ? (int32_t)value : (int64_t)value;
}

static uint64_t read_register(struct evaluation *run, uint64_t number)
{
    return machine_knows(run->machine, number) ? run->machine->registers[number]
                                               : fail(run, FETCH_UNKNOWN);
}

static void dereference(struct evaluation *run, uint64_t size)
{
    uint64_t value = 0;

    if (size < 1 || size > run->machine->word_size)
        fail(run, FETCH_UNKNOWN);
    else
        fail(run, machine_load(run->machine, pop(run), (size_t)size, &value));
    push(run, value);
}

/* Branches count in bytes of the encoded expression, where libdw noted each operation's offset. */
static void branch(struct evaluation *run, const Dwarf_Op *from)
{
    uint64_t target = from->offset + BRANCH_BYTES + (uint64_t)(int16_t)from->number;
    const Dwarf_Op *to = run->first;

    /* The operations that libdw adds by itself have no true offset. */
    while (to->atom && (to->offset != target || to->atom == DW_OP_call_frame_cfa))
        to++;
    if (!to->atom && target <= to[-1].offset)
        fail(run, FETCH_UNKNOWN);
    run->next = to;
}

static uint64_t combine(struct evaluation *run, uint8_t atom, uint64_t a, uint64_t b)
{
    int64_t signed_a = as_signed(run, a);
    int64_t signed_b = as_signed(run, b);

    switch (atom) {
    case DW_OP_and:
        return a & b;
    case DW_OP_or:
        return a | b;
    case DW_OP_xor:
        return a ^ b;
    case DW_OP_plus:
        return a + b;
    case DW_OP_minus:
        return a - b;
    case DW_OP_mul:
        return a * b;
    case DW_OP_div:
        if (signed_b == -1)
            return 0 - a; /* dividing the least value would trap */
        return signed_b ? (uint64_t)(signed_a / signed_b) : fail(run, FETCH_UNKNOWN);
    case DW_OP_mod:
        return b ? a % b : fail(run, FETCH_UNKNOWN);
    case DW_OP_shl:
        return b < 64 ? a << b : 0;
    case DW_OP_shr:
        return b < 64 ? a >> b : 0;
    case DW_OP_shra:
        return (uint64_t)(signed_a >> (b < 64 ? b : 63));
    case DW_OP_eq:
        return a == b;
    case DW_OP_ne:
        return a != b;
    case DW_OP_lt:
        return signed_a < signed_b;
    case DW_OP_le:
        return signed_a <= signed_b;
    case DW_OP_gt:
        return signed_a > signed_b;
    case DW_OP_ge:
        return signed_a >= signed_b;
    default:
        return fail(run, FETCH_UNKNOWN);
    }
}

/* Moves the top value down below the next `count`. */
static void sink_top(struct evaluation *run, size_t count)
{
    if (count >= run->depth) {
        fail(run, FETCH_UNKNOWN);
        return;
    }
    uint64_t *lowest = &run->values[run->depth - 1 - count];
    uint64_t top = lowest[count];
    memmove(lowest + 1, lowest, count * sizeof(*lowest));
    *lowest = top;
}

/* Handles the operations that only push a value. */
static bool push_operand(struct evaluation *run, const Dwarf_Op *operation)
{
    uint8_t atom = operation->atom;

    if (atom >= DW_OP_lit0 && atom <= DW_OP_lit31)
        push(run, atom - DW_OP_lit0);
    else if (atom >= DW_OP_const1u && atom <= DW_OP_consts)
        push(run, operation->number);
    else if (atom >= DW_OP_breg0 && atom <= DW_OP_breg31)
        push(run, read_register(run, atom - DW_OP_breg0) + operation->number);
    else if (atom == DW_OP_bregx && operation->number < REGISTER_COUNT)
        push(run, read_register(run, operation->number) + operation->number2);
    else if (atom == DW_OP_call_frame_cfa)
        push(run, read_register(run, REGISTER_CFA));
    else if (atom == DW_OP_dup || atom == DW_OP_over)
        push(run, peek(run, atom == DW_OP_over));
    else if (atom == DW_OP_pick)
        push(run, peek(run, operation->number));
    else
        return false;
    return true;
}

static void execute(struct evaluation *run, const Dwarf_Op *operation)
{
    if (operation->atom == DW_OP_nop || push_operand(run, operation))
        return;

    uint64_t top;
    switch (operation->atom) {
    case DW_OP_drop:
        pop(run);
        break;
    case DW_OP_swap:
        sink_top(run, 1);
        break;
    case DW_OP_rot:
        sink_top(run, 2);
        break;
    case DW_OP_deref:
        dereference(run, run->machine->word_size);
        break;
    case DW_OP_deref_size:
        dereference(run, operation->number);
        break;
    case DW_OP_abs:
        top = pop(run);
        push(run, as_signed(run, top) < 0 ? 0 - top : top);
        break;
    case DW_OP_neg:
        push(run, 0 - pop(run));
        break;
    case DW_OP_not:
        push(run, ~pop(run));
        break;
    case DW_OP_plus_uconst:
        push(run, pop(run) + operation->number);
        break;
    case DW_OP_skip:
    case DW_OP_bra:
        if (operation->atom == DW_OP_skip || pop(run))
            branch(run, operation);
        break;
    default:
        top = pop(run);
        push(run, combine(run, operation->atom, pop(run), top));
    }
}

enum fetch expression_evaluate(const struct expression_pool *pool, int32_t place,
                               const struct machine *machine, uint64_t *value)
{
    struct evaluation run = {.machine = machine, .first = pool->operations.items + place};

    run.next = run.first;
    for (int steps = 0; run.next->atom && run.status == FETCH_DONE; steps++) {
        if (steps == MAX_STEPS)
            return FETCH_UNKNOWN;
        execute(&run, run.next++);
    }
    *value = pop(&run);
    return run.status;
}
