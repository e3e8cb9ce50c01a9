/*
 * A plugin for qemu-arm -singlestep. It sees every instruction of the emulated program, keeps a
 * shadow call stack, and takes samples as the kernel would.
 *
 *   qemu-arm -singlestep -plugin step_plugin.so,fd=N,period=N PROGRAM...
 *
 * A period of N samples every Nth instruction. A period of 0 samples each instruction once under
 * each call stack that it runs in. stream.h describes what is written to the descriptor.
 *
 * Calls are recognised by their effect, and nothing here shares code with the unwinder: a jump
 * that leaves the next instruction's address in lr is a call.
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "qemu_plugin.h"
#include "stream.h"

enum {
    SP = 13,
    LR = 14,
    PC = 15
};

#define LARGEST_ALIGNMENT 8192 /* a load that lowers sp by more has changed stacks */
#define ABOVE_FIRST_FRAME 512
#define SIGNAL_COUNT 65
#define TABLE_SIZE (1 << 22)

struct instruction {
    uint32_t address, size;
    bool is_direct_jump, loads_sp;
};

struct thread {
    struct call *innermost;
    const struct instruction *previous;
    uint32_t previous_sp, previous_lr, stack_end;
    bool left_frame; /* sp was loaded with an address outside the current frame */
    unsigned long until_sample;
    uint32_t tid;
};

int qemu_plugin_version = 1;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static __thread struct thread thread;
static unsigned long period;
static bool is_silent; /* in a forked child, and after the end */
static uint32_t thread_count;
static const uint8_t *guest_memory;
static uint32_t handlers[SIGNAL_COUNT];

/* The latest call with each return address and sp: where longjmp and fibers go back to. */
static struct call *latest_calls[TABLE_SIZE];

static size_t hash_pair(uint32_t a, uint32_t b)
{
    return (size_t)((((uint64_t)a << 32 | b) * 0x9e3779b97f4a7c15) >> 42) % TABLE_SIZE;
}

static struct call **latest_call(uint32_t return_address, uint32_t sp)
{
    for (size_t at = hash_pair(return_address, sp);; at = (at + 1) % TABLE_SIZE) {
        struct call **slot = &latest_calls[at];

        if (!*slot || ((*slot)->return_address == return_address && (*slot)->sp == sp))
            return slot;
    }
}

static void push(uint32_t return_address, uint32_t sp, enum call_kind kind)
{
    struct call **slot;

    pthread_mutex_lock(&lock);
    slot = latest_call(return_address & ~1U, sp);
    if (!*slot || (*slot)->caller != thread.innermost || (*slot)->kind != kind) {
        *slot = malloc(sizeof(**slot));
        **slot = (struct call){thread.innermost, return_address & ~1U, sp, kind, 0};
    }
    thread.innermost = *slot;
    pthread_mutex_unlock(&lock);
    thread.left_frame = false;
}

static uint32_t word_at(uint32_t address)
{
    uint32_t word;

    memcpy(&word, guest_memory + address, sizeof(word));
    return word;
}

/* The kernel enters a handler with lr at code that begins by loading sigreturn's number. */
static bool enter_signal_handler(const uint32_t *registers)
{
    const uint32_t siginfo_size = 128, before_registers = 32;
    uint32_t saved = registers[SP] + before_registers, restorer;
    bool is_handler = false;

    for (size_t i = 0; i < SIGNAL_COUNT; i++)
        is_handler |= handlers[i] == registers[PC];
    if (!is_handler)
        return false;
    restorer = word_at(registers[LR] & ~1U);
    if (restorer == 0x07adf04f || restorer == 0xe3a070ad)
        saved += siginfo_size;
    else if (restorer != 0x0777f04f && restorer != 0xe3a07077)
        return false;
    push(word_at(saved + 4 * PC), word_at(saved + 4 * SP), CALL_INTERRUPTED);
    push(registers[LR], registers[SP], CALL_PLANTED);
    return true;
}

/* The outermost of these calls that was made with this sp, or NULL. */
static struct call *outermost_at(struct call *call, uint32_t sp)
{
    struct call *found = NULL;

    for (; call; call = call->caller)
        if (call->sp == sp)
            found = call;
    return found;
}

/* A jump to a caller's handler or setjmp, into a suspended fiber, or into a new one. */
static void jump_out_of_frame(const uint32_t *registers)
{
    struct call *left = outermost_at(thread.innermost, registers[SP]), *resumed, *on_top;

    pthread_mutex_lock(&lock);
    resumed = *latest_call(registers[PC], registers[SP]);
    on_top = *latest_call(registers[LR] & ~1U, registers[SP]);
    pthread_mutex_unlock(&lock);
    /* A handler may lie where some earlier call, under other callers, would have returned to. */
    if (resumed && (!left || outermost_at(resumed, registers[SP])->caller == left->caller)) {
        thread.innermost = resumed->caller;
    } else if (left) {
        thread.innermost = left->caller;
    } else if (on_top) { /* a function that runs on a suspended fiber, and returns into it */
        thread.innermost = on_top;
    } else {
        thread.innermost = NULL;
        push(registers[LR], registers[SP], CALL_PLANTED);
    }
    thread.left_frame = false;
}

static void follow(const uint32_t *registers)
{
    const struct instruction *previous = thread.previous;
    const struct call *innermost = thread.innermost;
    uint32_t next = previous->address + previous->size, sp = registers[SP];
    bool jumped = registers[PC] != next;

    if (jumped && sp != thread.previous_sp && enter_signal_handler(registers))
        return;
    if (previous->loads_sp &&
        ((innermost && sp > innermost->sp) || sp + LARGEST_ALIGNMENT < thread.previous_sp ||
         (!innermost && sp > thread.previous_sp + LARGEST_ALIGNMENT)))
        thread.left_frame = true;
    if ((registers[LR] & ~1U) == next && (jumped || registers[LR] != thread.previous_lr)) {
        push(registers[LR], sp, CALL_MADE);
    } else if (jumped && innermost && innermost->return_address == registers[PC] &&
               innermost->sp == sp) {
        thread.innermost = innermost->caller;
        thread.left_frame = false;
    } else if (jumped && thread.left_frame && !previous->is_direct_jump) {
        jump_out_of_frame(registers);
    }
}

static bool is_first_visit(uint32_t address)
{
    static struct {
        const struct call *call;
        uint32_t address;
    } visits[TABLE_SIZE];
    size_t at = hash_pair(address, (uint32_t)(uintptr_t)thread.innermost);

    for (; visits[at].address; at = (at + 1) % TABLE_SIZE)
        if (visits[at].address == address && visits[at].call == thread.innermost)
            return false;
    visits[at].address = address;
    visits[at].call = thread.innermost;
    return true;
}

static void on_instruction(unsigned cpu, void *data)
{
    const struct instruction *instruction = data;
    uint32_t registers[16];

    (void)cpu;
    memcpy(registers, QEMU_GUEST_REGISTERS(), sizeof(registers));
    registers[PC] = instruction->address;
    if (is_silent)
        return;
    if (thread.previous)
        follow(registers);
    else /* QEMU leaves no gap above a stack, where the kernel's copy would stop. */
        thread.stack_end = registers[SP] + ABOVE_FIRST_FRAME;
    thread.previous = instruction;
    thread.previous_sp = registers[SP];
    thread.previous_lr = registers[LR];
    if (period && thread.until_sample--)
        return;

    thread.until_sample = period - 1;
    pthread_mutex_lock(&lock);
    if (!thread.tid)
        thread.tid = ++thread_count;
    if (!is_silent && (period || is_first_visit(instruction->address)))
        stream_sample(thread.tid, registers, guest_memory, thread.stack_end, thread.innermost);
    pthread_mutex_unlock(&lock);
}

/* QEMU's disassembler is Capstone. */
static void classify(struct instruction *instruction, const char *text)
{
    const char *operands = strchr(text, ' ') ? strchr(text, ' ') + 1 : "";
    const char *list = strchr(text, '{');

    instruction->is_direct_jump = (text[0] == 'b' && operands[0] == '#') ||
                                  !strncmp(text, "cb", 2) || !strncmp(text, "tb", 2);
    instruction->loads_sp =
        ((!strncmp(text, "mov", 3) || !strncmp(text, "ldr", 3)) && !strncmp(operands, "sp,", 3)) ||
        (!strncmp(text, "ldm", 3) && list && strstr(list, "sp"));
}

static void on_translation(uint64_t id, struct qemu_plugin_tb *block)
{
    struct qemu_plugin_insn *emulated = qemu_plugin_tb_get_insn(block, 0);
    struct instruction *instruction;
    char *text;

    (void)id;
    if (is_silent)
        return;
    if (qemu_plugin_tb_n_insns(block) != 1) {
        fputs("step_plugin: qemu-arm needs -singlestep\n", stderr);
        _exit(2);
    }
    instruction = malloc(sizeof(*instruction));
    text = qemu_plugin_insn_disas(emulated);
    instruction->address = (uint32_t)qemu_plugin_insn_vaddr(emulated);
    instruction->size = (uint32_t)qemu_plugin_insn_size(emulated);
    classify(instruction, text);
    free(text);

    pthread_mutex_lock(&lock);
    if (!guest_memory)
        guest_memory = (const uint8_t *)qemu_plugin_insn_haddr(emulated) - instruction->address;
    if (!is_silent)
        stream_mapping_of(instruction->address, guest_memory);
    pthread_mutex_unlock(&lock);
    qemu_plugin_register_vcpu_insn_exec_cb(emulated, on_instruction, QEMU_PLUGIN_CB_R_REGS,
                                           instruction);
}

static void on_system_call(uint64_t id, unsigned cpu, int64_t number, uint64_t signal,
                           uint64_t action)
{
    const int64_t rt_sigaction = 174;

    (void)id;
    (void)cpu;
    if (number == rt_sigaction && signal < SIGNAL_COUNT && action)
        handlers[signal] = word_at((uint32_t)action) & ~1U;
}

static void on_exit_of_program(uint64_t id, void *data)
{
    (void)id;
    (void)data;
    if (is_silent)
        return;
    pthread_mutex_lock(&lock);
    stream_close();
    is_silent = true;
    pthread_mutex_unlock(&lock);
}

static void in_forked_child(void)
{
    is_silent = true;
}

int qemu_plugin_install(uint64_t id, const void *information, int count, char **arguments)
{
    (void)information;
    if (count != 2 || !stream_open((int)strtol(arguments[0] + strlen("fd="), NULL, 10)))
        return 1;
    period = strtoul(arguments[1] + strlen("period="), NULL, 10);
    pthread_atfork(NULL, NULL, in_forked_child);
    qemu_plugin_register_vcpu_tb_trans_cb(id, on_translation);
    qemu_plugin_register_vcpu_syscall_cb(id, on_system_call);
    qemu_plugin_register_atexit_cb(id, on_exit_of_program, NULL);
    return 0;
}
