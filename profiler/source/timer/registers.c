#include "profiler/source/timer/registers.h"

#include <elf.h>
#include <errno.h>
#include <sys/ptrace.h>
#include <sys/uio.h>

#include "internal/vec.h"
#include "os/threads.h"

/* Positions in the kernel's register set. */
#if defined(__x86_64__)
enum {
    WORDS = 27,
    PC = 16,
    SP = 19,
    RESULT = 10,
    NUMBER = 15
};
static const uint8_t argument_words[] = {14, 13, 12, 7};
static const uint8_t sampled_words[] = {10, 5,  11, 12, 13, 14, 4, SP, PC, 18,
                                        17, 20, 9,  8,  7,  6,  3, 2,  1,  0};
const struct call_instruction call_instruction = {{0x0f, 0x05}, 2, 1};
#define ERESTARTNOHAND 514 /* the kernel's own: restart, unless a signal handler runs */
#elif defined(__arm__)
enum {
    WORDS = 18,
    PC = 15,
    SP = 13,
    RESULT = 0,
    NUMBER = 7,
    STATUS = 16
};
static const uint8_t argument_words[] = {0, 1, 2, 3};
const struct call_instruction call_instruction = {{0x00, 0xdf}, 2, 2}; /* in Thumb */
#define STATUS_THUMB 0x20UL
#define STATUS_IF_THEN 0x0600fc00UL
#elif defined(__aarch64__)
enum {
    WORDS = 34,
    PC = 32,
    SP = 31,
    RESULT = 0,
    NUMBER = 8
};
static const uint8_t argument_words[] = {0, 1, 2, 3};
const struct call_instruction call_instruction = {{0x01, 0x00, 0x00, 0xd4}, 4, 4};
#else
enum {
    WORDS = 1,
    PC = 0,
    SP = 0,
    RESULT = 0,
    NUMBER = 0
};
static const uint8_t argument_words[] = {0, 0, 0, 0};
const struct call_instruction call_instruction = {{0}, 0, 1};
#endif

int registers_read(int32_t tid, struct tracee_registers *registers)
{
    struct iovec room = {registers->words, sizeof(registers->words)};

    if (ptrace(PTRACE_GETREGSET, tid, (long)NT_PRSTATUS, &room))
        return -errno;
    return room.iov_len == WORDS * sizeof(long) ? 0 : -ENOEXEC;
}

int registers_write(int32_t tid, const struct tracee_registers *registers)
{
    struct iovec words = {(void *)registers->words, WORDS * sizeof(long)};

    return ptrace(PTRACE_SETREGSET, tid, (long)NT_PRSTATUS, &words) ? -errno : 0;
}

unsigned long registers_pc(const struct tracee_registers *registers)
{
    return registers->words[PC];
}

unsigned long registers_sp(const struct tracee_registers *registers)
{
    return registers->words[SP];
}

long registers_result(const struct tracee_registers *registers)
{
    return (long)registers->words[RESULT];
}

void registers_set_result(struct tracee_registers *registers, long result)
{
    registers->words[RESULT] = (unsigned long)result;
}

void registers_set_pc(struct tracee_registers *registers, unsigned long pc)
{
    registers->words[PC] = pc;
}

uint64_t registers_export(const struct tracee_registers *registers, uint64_t sampled[REGISTERS_MAX])
{
#if defined(__x86_64__)
    for (size_t i = 0; i < ARRAY_COUNT(sampled_words); i++)
        sampled[i] = registers->words[sampled_words[i]];
    return 0xff0fff; /* all but ds, es, fs and gs */
#else
    for (size_t i = 0; i <= PC; i++)
        sampled[i] = registers->words[i];
    return (UINT64_C(2) << PC) - 1;
#endif
}

struct system_call registers_call(const struct tracee_registers *registers)
{
    struct system_call call = {.number = (long)registers->words[NUMBER]};

    for (size_t i = 0; i < CALL_ARGUMENTS; i++)
        call.arguments[i] = registers->words[argument_words[i]];
    return call;
}

void registers_prepare_call(struct tracee_registers *registers, unsigned long site,
                            const struct system_call *call)
{
    registers->words[PC] = site;
    for (size_t i = 0; i < CALL_ARGUMENTS; i++)
        registers->words[argument_words[i]] = call->arguments[i];
#if defined(__x86_64__)
    registers->words[RESULT] = (unsigned long)call->number;
    registers->words[NUMBER] = -1UL; /* or the kernel would restart an interrupted call */
#else
    registers->words[NUMBER] = (unsigned long)call->number;
#endif
#if defined(__arm__)
    registers->words[STATUS] = (registers->words[STATUS] & ~STATUS_IF_THEN) | STATUS_THUMB;
#endif
}

bool registers_restart_call(int32_t tid, struct tracee_registers *registers)
{
#if defined(__x86_64__)
    (void)tid;
    registers_set_result(registers, -ERESTARTNOHAND);
    return true;
#elif defined(__arm__)
    struct thread_call call;

    /* After a sigreturn the registers look the same, but the kernel names another call. */
    if (thread_call_read(tid, &call) || call.number != (long)registers->words[NUMBER])
        return false;
    registers->words[RESULT] = (unsigned long)call.arguments[0];
    registers->words[PC] -= registers->words[STATUS] & STATUS_THUMB ? 2 : 4;
    return true;
#else
    (void)tid;
    (void)registers;
    return false;
#endif
}
