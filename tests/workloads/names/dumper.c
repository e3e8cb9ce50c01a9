/*
 * usage: dumper prompt|buffered|late
 * A JIT compiler for x86-64 that writes jit-PID.dump. It runs "first" for 150 ms, "second" at the
 * same address for 50 ms, and that again for 100 ms after moving it. Each is a loop on line 11 or
 * 22, called by "caller". None keeps a frame pointer: only their unwind tables lead to main.
 */
#include <elf.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "../workload.h"

#define CODE_BYTES 32
#define LOOP_OFFSET 9

static FILE *dump;
static int is_prompt;

static void put(uint64_t value, size_t size)
{
    fwrite(&value, size, 1, dump);
}

static void begin_record(uint32_t type, size_t size)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    put(type, 4);
    put(16 + size, 4);
    put((uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec, 8);
}

static void put_line(const uint8_t *address, uint32_t line, const char *file)
{
    put((uintptr_t)address, 8);
    put(line, 8);
    fwrite(file, strlen(file) + 1, 1, dump);
}

/* The frame is `frame` bytes from the fifth byte until the last, the return. */
static void put_unwind_table(uint8_t frame, uint8_t size)
{
    static const uint8_t cie[] = {20, 0,    0,  0, 0,    0,    0, 0, 1,    'z', 'R', 0,
                                  1,  0x78, 16, 1, 0x1b, 0x0c, 7, 8, 0x90, 1,   0,   0};
    const uint8_t rules[] = {0, 0x44, 0x0e, frame + 8, 0x40 + size - 5, 0x0e, 8, 0};

    begin_record(4, 24 + 56);
    put(56, 8);
    put(4, 8);
    put(0, 8);
    fwrite(cie, sizeof(cie), 1, dump);
    put(20, 4);
    put(sizeof(cie) + 4, 4);
    put(-(CODE_BYTES + sizeof(cie) + 8), 4);
    put(CODE_BYTES, 4);
    fwrite(rules, sizeof(rules), 1, dump);
    put(0, 4);
    put(0xffffff01, 4); /* an empty .eh_frame_hdr */
}

static void put_ids(const uint8_t *code)
{
    put((uint32_t)getpid(), 4);
    put((uint32_t)getpid(), 4);
    put((uintptr_t)code, 8);
}

static void load(uint8_t *code, const uint8_t *bytes, uint8_t size, const char *name, uint32_t line)
{
    memcpy(code, bytes, size);
    begin_record(2, 16 + 2 * 16 + sizeof("script.src") + sizeof("\xff"));
    put((uintptr_t)code, 8);
    put(2, 8);
    put_line(code, line - 1, "script.src");
    put_line(code + LOOP_OFFSET, line, "\xff");
    put_unwind_table(bytes[3], size);
    begin_record(0, 40 + strlen(name) + 1 + CODE_BYTES);
    put_ids(code);
    put((uintptr_t)code, 8);
    put(CODE_BYTES, 8);
    put(line, 8); /* serves as its number */
    fwrite(name, strlen(name) + 1, 1, dump);
    fwrite(code, CODE_BYTES, 1, dump);
    if (is_prompt)
        fflush(dump);
}

static void load_loop(uint8_t *code, uint8_t frame, const char *name, uint32_t line)
{
    /* sub $frame, %rsp; mov $200000, %ecx; 1: dec %ecx; jnz 1b; add $frame, %rsp; ret */
    const uint8_t loop[] = {0x48, 0x83, 0xec, frame, 0xb9, 0x40, 0x0d, 0x03,  0x00,
                            0xff, 0xc9, 0x75, 0xfc,  0x48, 0x83, 0xc4, frame, 0xc3};

    load(code, loop, sizeof(loop), name, line);
}

static void move(uint8_t *from, uint8_t *to, uint64_t number)
{
    memcpy(to, from, CODE_BYTES);
    begin_record(1, 48);
    put_ids(to);
    put((uintptr_t)from, 8);
    put((uintptr_t)to, 8);
    put(CODE_BYTES, 8);
    put(number, 8);
    if (is_prompt)
        fflush(dump);
}

int main(int argc, char **argv)
{
    /* sub $24, %rsp; call *%rdi; add $24, %rsp; ret */
    static const uint8_t calling[] = {0x48, 0x83, 0xec, 24, 0xff, 0xd7, 0x48, 0x83, 0xc4, 24, 0xc3};
    uint8_t *code =
        mmap(NULL, 8192, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    void (*caller)(void *) = (void (*)(void *))code;
    char path[32];

    if (argc != 2)
        return 2;
    snprintf(path, sizeof(path), "jit-%d.dump", getpid());
    dump = fopen(path, "w+");
    is_prompt = strcmp(argv[1], "prompt") == 0;
    if (mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(dump), 0) == MAP_FAILED)
        return 1;
    put(0x4a695444, 4);
    put(1, 4);
    put(40, 4);
    put(EM_X86_64, 8);
    put((uint32_t)getpid(), 4);
    put(0, 8);
    put(0, 8);
    if (strcmp(argv[1], "buffered") != 0)
        fflush(dump);

    load(code, calling, sizeof(calling), "caller", 2);
    load_loop(code + 64, 40, "first", 11);
    REPEAT_FOR(150)
        caller(code + 64);
    load_loop(code + 64, 72, "second", 22);
    REPEAT_FOR(50)
        caller(code + 64);
    move(code + 64, code + 4090, 22);
    REPEAT_FOR(100)
        caller(code + 4090);
    /* Lets the recorder get through the samples before a buffered file has told anything. */
    if (!is_prompt)
        usleep(400000);
    return fclose(dump);
}
