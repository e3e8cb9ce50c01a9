#include "symbolize/unwind/x86/trace.h"

#include "symbolize/x86/decode.h"

#define MAX_INSTRUCTIONS 8192
#define MAX_PENDING 256
#define SEEN_BITS 32768
#define MAX_OFFSET (1 << 28)

/* A value in terms of the registers where the trace began. */
struct value {
    enum {
        LOST,
        SP,
        BP
    } base;
    int32_t offset;
    bool is_loaded; /* it is the word at that address */
};

/* Where a register was loaded from: a value that is loaded, in little room. */
struct origin {
    int8_t offset;
    uint8_t base;
};

struct path {
    uint64_t address;
    struct value sp, bp;
    struct value saved_at, saved; /* the last store of bp that is of interest */
    struct value sp_at_call;      /* of the last call */
    struct origin origins[X86_REGISTER_COUNT];
    struct origin cfa_slot; /* where a function that realigns its stack kept the CFA */
    bool follows_call;
    bool is_unlikely; /* it follows a call at a place that is jumped to */
};

struct trace {
    const struct x86_code *code;
    int32_t word;
    struct path pending[MAX_PENDING];
    size_t pending_count;
    size_t budget;
    uint8_t seen[SEEN_BITS / 8]; /* by address; a collision only closes a path */
    uint8_t jumped_to[SEEN_BITS / 8];
};

enum flow {
    GOES_ON,
    CALLS,
    RETURNS,
    ENDS
};

static const struct value lost;

static struct value moved(struct value value, int64_t distance)
{
    distance += value.offset;
    if (!value.base || value.is_loaded || distance > MAX_OFFSET || distance < -MAX_OFFSET)
        return lost;
    value.offset = (int32_t)distance;
    return value;
}

static bool same(struct value a, struct value b)
{
    return a.base && a.base == b.base && a.offset == b.offset && a.is_loaded == b.is_loaded;
}

static bool is_first_bp(struct value value)
{
    return same(value, (struct value){.base = BP});
}

static struct value read_register(const struct path *path, unsigned number)
{
    return number == X86_SP ? path->sp : number == X86_BP ? path->bp : lost;
}

static void write_register(struct path *path, unsigned number, struct value value)
{
    if (number == X86_SP)
        path->sp = value;
    else if (number == X86_BP)
        path->bp = value;
    else if (number < X86_REGISTER_COUNT)
        path->origins[number] = (struct origin){
            (int8_t)value.offset,
            value.is_loaded && value.offset == (int8_t)value.offset ? value.base : LOST};
}

static struct value load(const struct path *path, struct value address)
{
    if (same(address, path->saved_at))
        return path->saved;
    address = moved(address, 0);
    address.is_loaded = address.base != LOST;
    return address;
}

static void store_bp(struct path *path, struct value address)
{
    if (!path->saved_at.base) {
        path->saved_at = address;
        path->saved = path->bp;
    }
}

static void pop(struct path *path, unsigned number, int32_t word)
{
    struct value value = load(path, path->sp);

    if (same(path->sp, path->saved_at))
        path->saved_at = lost;
    path->sp = moved(path->sp, word);
    write_register(path, number, value);
}

/* The register that an ordinary instruction writes, as far as the common ones go. */
static unsigned destination(const struct x86_instruction *instruction)
{
    unsigned opcode = instruction->opcode;
    unsigned extension = instruction->reg & 7;

    if (opcode < 0x38 && (opcode & 5) == 1)
        return opcode & 2 ? instruction->reg : instruction->rm;
    if ((opcode >= 0xb8 && opcode <= 0xbf) || (opcode >= 0x91 && opcode <= 0x97) ||
        (opcode >= 0x40 && opcode <= 0x4f))
        return instruction->in_opcode;
    if (((opcode == 0x81 || opcode == 0x83) && extension != 7) ||
        (opcode == 0xf7 && (extension == 2 || extension == 3)) ||
        (opcode == 0xff && extension < 2) || opcode == 0x89 || opcode == 0xc1 || opcode == 0xc7 ||
        opcode == 0xd1 || opcode == 0xd3)
        return instruction->rm;
    if (opcode == 0x63 || opcode == 0x69 || opcode == 0x6b || opcode == 0x87 || opcode == 0x8b ||
        opcode == 0x8d || (opcode & ~0xfU) == X86_MAP_0F + 0x40 || opcode == X86_MAP_0F + 0xaf ||
        (opcode >= X86_MAP_0F + 0xb6 && opcode <= X86_MAP_0F + 0xbf))
        return instruction->reg;
    return X86_NO_REGISTER;
}

/* What it writes there. */
static struct value result(const struct path *path, const struct x86_instruction *instruction)
{
    struct value address = moved(read_register(path, instruction->base), instruction->displacement);
    struct value operand = read_register(path, instruction->rm);
    unsigned extension = instruction->reg & 7;

    switch (instruction->is_word_sized ? instruction->opcode : 0) {
    case 0x81:
    case 0x83: /* add, sub */
        return extension == 0   ? moved(operand, instruction->immediate)
               : extension == 5 ? moved(operand, -(int64_t)instruction->immediate)
                                : lost;
    case 0x89: /* mov */
        return read_register(path, instruction->reg);
    case 0x8b:
        return instruction->rm != X86_NO_REGISTER ? operand : load(path, address);
    case 0x8d: /* lea */
        return address;
    default:
        return lost;
    }
}

static void track_registers(struct path *path, const struct x86_instruction *instruction,
                            int32_t word)
{
    unsigned opcode = instruction->opcode;

    if ((opcode >= 0x50 && opcode <= 0x57) || opcode == 0x68 || opcode == 0x6a || opcode == 0x9c ||
        (opcode == 0xff && (instruction->reg & 7) == 6) ||
        (opcode == 0xe8 && !instruction->immediate)) { /* push, or a call that reads the pc */
        path->sp = moved(path->sp, -word);
        if (opcode == 0x55 && instruction->in_opcode == X86_BP)
            store_bp(path, path->sp);
    } else if (opcode >= 0x58 && opcode <= 0x5f) {
        pop(path, instruction->in_opcode, word);
    } else if (opcode == 0x8f || opcode == 0x9d) {
        pop(path, instruction->rm, word);
    } else if (opcode == 0xc9) { /* leave */
        path->sp = path->bp;
        pop(path, X86_BP, word);
    } else if (opcode == 0x89 && instruction->reg == X86_BP && instruction->base == X86_SP) {
        if (instruction->is_word_sized && is_first_bp(path->bp))
            store_bp(path, moved(path->sp, instruction->displacement));
    } else if (opcode == 0x8d && instruction->reg == X86_SP && instruction->base != X86_SP &&
               instruction->base != X86_BP && instruction->base < X86_REGISTER_COUNT) {
        /* GCC's way out of a realigned frame: lea -word(%reg), %sp, or -2 words before a pop. */
        if (instruction->displacement == -word || instruction->displacement == -2 * word)
            path->cfa_slot = path->origins[instruction->base];
        path->sp = lost;
    } else {
        write_register(path, destination(instruction), result(path, instruction));
    }
}

static bool has_bit(const uint8_t *bits, uint64_t offset)
{
    return bits[offset % SEEN_BITS / 8] >> offset % 8 & 1;
}

static void set_bit(uint8_t *bits, uint64_t offset)
{
    bits[offset % SEEN_BITS / 8] |= 1U << offset % 8;
}

static bool decode_at(const struct trace *trace, uint64_t offset,
                      struct x86_instruction *instruction)
{
    return offset < trace->code->size &&
           x86_decode(trace->code->code + offset, trace->code->size - (size_t)offset,
                      trace->word == 8, instruction);
}

static bool is_jump(unsigned opcode)
{
    return opcode == 0xe9 || opcode == 0xeb;
}

static bool is_branch(unsigned opcode)
{
    return (opcode & ~0xfU) == 0x70 || (opcode & ~0xfU) == X86_MAP_0F + 0x80 ||
           (opcode & ~3U) == 0xe0;
}

/* 32-bit code pushes arguments, and does not take them back after a call that never returns. */
static void find_jump_targets(struct trace *trace)
{
    struct x86_instruction next;

    memset(trace->jumped_to, 0, sizeof(trace->jumped_to));
    if (trace->word == 8 || !trace->code->is_one_function)
        return;
    for (uint64_t offset = 0; offset < SEEN_BITS && decode_at(trace, offset, &next);) {
        offset += next.length;

        uint64_t target = offset + (uint64_t)(int64_t)next.immediate;
        if ((is_jump(next.opcode) || is_branch(next.opcode)) && target < trace->code->size)
            set_bit(trace->jumped_to, target);
    }
}

/* 32-bit assemblers also pad with lea 0(%esi), %esi. */
static bool is_padding(const struct x86_instruction *instruction)
{
    return instruction->opcode == 0x90 || instruction->opcode == X86_MAP_0F + 0x1f ||
           (instruction->opcode == 0x8d && instruction->reg == instruction->base &&
            !instruction->displacement);
}

static bool is_jumped_to(const struct trace *trace, uint64_t address)
{
    uint64_t offset = address - trace->code->start;
    struct x86_instruction next;

    while (!has_bit(trace->jumped_to, offset) && decode_at(trace, offset, &next) &&
           is_padding(&next))
        offset += next.length;
    return has_bit(trace->jumped_to, offset);
}

static void postpone(struct trace *trace, struct path path, uint64_t address)
{
    path.address = address;
    path.is_unlikely = path.follows_call && is_jumped_to(trace, address);
    if (trace->pending_count < MAX_PENDING)
        trace->pending[trace->pending_count++] = path;
}

/* Padding, or a function's first instruction: the call before it does not return. */
static bool lies_between_functions(const struct x86_instruction *instruction)
{
    return instruction->opcode == X86_MAP_0F + 0x1f || instruction->opcode == X86_MAP_0F + 0x1e;
}

/* Executes one instruction. At a return, the stack pointer is left at the return address. */
static enum flow advance(struct trace *trace, struct path *path)
{
    uint64_t offset = path->address - trace->code->start;
    struct x86_instruction instruction;

    if (!trace->budget || has_bit(trace->seen, offset) || !decode_at(trace, offset, &instruction))
        return ENDS;
    set_bit(trace->seen, offset);
    trace->budget--;

    unsigned opcode = instruction.opcode;
    unsigned extension = opcode == 0xff ? instruction.reg & 7 : 0;
    if (opcode == 0xc2 || opcode == 0xc3 || (extension == 4 && instruction.is_fixed_address))
        return RETURNS; /* a jump through a fixed slot is a tail call */
    if (opcode == 0xcc || opcode == 0xf4 || opcode == X86_MAP_0F + 0x0b || extension == 4 ||
        (path->follows_call && !trace->code->is_one_function &&
         lies_between_functions(&instruction)))
        return ENDS;

    path->address += instruction.length;
    path->follows_call = (opcode == 0xe8 && instruction.immediate) || extension == 2;
    uint64_t target = path->address + (uint64_t)(int64_t)instruction.immediate;
    if (path->follows_call)
        path->sp_at_call = path->sp;
    else if (is_jump(opcode))
        path->address = target;
    else if (is_branch(opcode))
        postpone(trace, *path, target);
    else
        track_registers(path, &instruction, trace->word);
    return path->follows_call ? CALLS : GOES_ON;
}

static void begin(struct trace *trace, const struct x86_code *code, uint64_t address,
                  bool after_call)
{
    struct path path = {.sp = {.base = SP}, .bp = {.base = BP}, .follows_call = after_call};

    trace->code = code;
    trace->word = code->architecture->word_size;
    trace->budget = MAX_INSTRUCTIONS;
    trace->pending_count = 0;
    memset(trace->seen, 0, sizeof(trace->seen));
    find_jump_targets(trace);
    if (after_call)
        path.sp_at_call = path.sp;
    postpone(trace, path, address);
}

/* What comes after a call may not be reached at all, so every other path is taken first. */
static struct path next_path(struct trace *trace)
{
    size_t chosen = trace->pending_count - 1;

    while (chosen && trace->pending[chosen].follows_call)
        chosen--;
    while (chosen + 1 < trace->pending_count && trace->pending[chosen].is_unlikely)
        chosen++;

    struct path path = trace->pending[chosen];
    trace->pending_count--;
    memmove(&trace->pending[chosen], &trace->pending[chosen + 1],
            (trace->pending_count - chosen) * sizeof(path));
    return path;
}

static void start_rule(const struct trace *trace, unsigned base, int32_t offset, struct rule *rule)
{
    const struct architecture *architecture = trace->code->architecture;

    *rule = rule_step(base, offset, architecture->pc);
    rule->methods = STACK_BY_INSTRUCTIONS;
    rule_forget(rule, architecture->callee_saved & ~REGISTER_BIT(architecture->fp));
    rule_saved_at(rule, architecture->pc, -trace->word);
}

/* Here values are in terms of the entry, where the stack pointer was at the return address. */
static bool rule_at(const struct trace *trace, const struct path *path, struct rule *rule)
{
    const struct architecture *architecture = trace->code->architecture;
    bool is_saved = path->saved_at.base == SP && is_first_bp(path->saved);
    bool has_frame = is_saved && same(path->bp, path->saved_at);
    struct value base = has_frame || path->sp.base != SP ? path->bp : path->sp;

    if (base.base != SP || base.is_loaded || base.offset > 0)
        return false;
    start_rule(trace, has_frame || path->sp.base != SP ? architecture->fp : architecture->sp,
               trace->word - base.offset, rule);
    if (is_saved)
        rule_saved_at(rule, architecture->fp, path->saved_at.offset - trace->word);
    else if (!is_first_bp(path->bp))
        rule_forget(rule, REGISTER_BIT(architecture->fp));
    return true;
}

bool x86_rule_from_entry(const struct x86_code *code, uint64_t address, bool after_call,
                         struct rule *rule)
{
    struct trace trace;

    for (begin(&trace, code, code->start, false); trace.pending_count;) {
        struct path path = next_path(&trace);
        enum flow flow = GOES_ON;

        while (flow == GOES_ON && path.address != address)
            flow = advance(&trace, &path);
        if (path.address == address && (flow != CALLS || after_call))
            return rule_at(&trace, &path, rule);
        if (flow == CALLS)
            postpone(&trace, path, path.address);
    }
    return false;
}

static unsigned register_of(const struct trace *trace, unsigned base)
{
    return base == SP ? trace->code->architecture->sp : trace->code->architecture->fp;
}

static bool realigned_rule(const struct trace *trace, const struct path *path, struct rule *rule)
{
    if (!path->bp.is_loaded)
        return false;
    start_rule(trace, register_of(trace, path->cfa_slot.base), path->cfa_slot.offset, rule);
    rule->cfa.kind = LOCATION_MEMORY;
    rule_restore(rule, register_of(trace, BP), LOCATION_MEMORY, register_of(trace, path->bp.base),
                 path->bp.offset);
    return true;
}

/* Here values are in terms of the site, and the path has come to a return. */
static bool rule_before(const struct trace *trace, const struct path *path, struct rule *rule)
{
    const struct architecture *architecture = trace->code->architecture;
    struct value sp = moved(path->sp, trace->word);

    if (path->cfa_slot.base)
        return realigned_rule(trace, path, rule);
    if (!sp.base || (sp.base == SP && sp.offset <= 0))
        return false;
    /* 64-bit code aligns the stack to call. Without that, the path ran into the next function. */
    if (trace->word == 8 && !trace->code->is_one_function && same(path->sp, path->sp_at_call) &&
        !path->follows_call)
        return false;
    start_rule(trace, register_of(trace, sp.base), sp.offset, rule);
    if (path->bp.is_loaded && path->bp.base == sp.base)
        rule_saved_at(rule, architecture->fp, path->bp.offset - sp.offset);
    else if (!is_first_bp(path->bp))
        rule_forget(rule, REGISTER_BIT(architecture->fp));
    return true;
}

bool x86_rule_to_return(const struct x86_code *code, uint64_t address, bool after_call,
                        struct rule *rule)
{
    struct trace trace;

    for (begin(&trace, code, address, after_call); trace.pending_count;) {
        struct path path = next_path(&trace);
        enum flow flow;

        do
            flow = advance(&trace, &path);
        while (flow == GOES_ON);
        if (flow == RETURNS && rule_before(&trace, &path, rule))
            return true;
        if (flow == CALLS)
            postpone(&trace, path, path.address);
    }
    return false;
}
