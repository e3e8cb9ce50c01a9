/* The registers of a thread that ptrace has stopped. All that differs between CPUs is here. */
#ifndef PMC_SOURCE_TIMER_REGISTERS_H
#define PMC_SOURCE_TIMER_REGISTERS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define REGISTERS_MAX 34
#define CALL_ARGUMENTS 4

struct tracee_registers {
    unsigned long words[REGISTERS_MAX]; /* as PTRACE_GETREGSET gives them */
};

struct system_call {
    long number;
    unsigned long arguments[CALL_ARGUMENTS];
};

/* The instruction that makes a system call. Its size is 0 on a CPU that we cannot trace. */
extern const struct call_instruction {
    uint8_t bytes[4];
    uint8_t size, alignment;
} call_instruction;

/* Returns 0 or -errno: -ENOEXEC for a thread of another word size than ours. */
int registers_read(int32_t tid, struct tracee_registers *registers);
int registers_write(int32_t tid, const struct tracee_registers *registers);

unsigned long registers_pc(const struct tracee_registers *registers);
unsigned long registers_sp(const struct tracee_registers *registers);
long registers_result(const struct tracee_registers *registers);
void registers_set_result(struct tracee_registers *registers, long result);
void registers_set_pc(struct tracee_registers *registers, unsigned long pc);

/* Fills `sampled` in the order of perf_regs.h, and returns the mask of what it holds. */
uint64_t registers_export(const struct tracee_registers *registers,
                          uint64_t sampled[REGISTERS_MAX]);

/*
 * The system call that the thread is returning from; its number is -1 if there is none. ARM keeps
 * no note of that, so there this is the call that the registers would make.
 */
struct system_call registers_call(const struct tracee_registers *registers);

/* Makes the thread run the call next, by the instruction at `site`. */
void registers_prepare_call(struct tracee_registers *registers, unsigned long site,
                            const struct system_call *call);

/*
 * For a thread whose call has failed with EINTR: makes it run the call again. False where the
 * kernel has not kept the first argument.
 */
bool registers_restart_call(int32_t tid, struct tracee_registers *registers);

#endif
