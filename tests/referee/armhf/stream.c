#include "stream.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

#define PAGE 4096U
#define STACK_COPY 32768U
#define MOST_MAPPINGS 1024

static FILE *output;
static uint32_t call_count, mapping_count;
static uint32_t mappings[MOST_MAPPINGS][2];

static void put(uint32_t kind, const uint32_t *words, uint32_t count, const void *rest,
                size_t rest_size)
{
    uint32_t header[] = {kind, 4 * count + (uint32_t)rest_size};

    fwrite(header, sizeof(header), 1, output);
    fwrite(words, 4, count, output);
    fwrite(rest, 1, rest_size, output);
}

bool stream_open(int fd)
{
    output = fdopen(fd, "w");
    return output && !setvbuf(output, NULL, _IOFBF, (size_t)2 * STACK_COPY);
}

void stream_close(void)
{
    fclose(output);
}

static void put_mapping(uint32_t start, uint32_t end, uint32_t offset, const char *path)
{
    if (mapping_count == MOST_MAPPINGS)
        abort();
    mappings[mapping_count][0] = start;
    mappings[mapping_count++][1] = end;
    put(STREAM_MAPPING, (uint32_t[]){start, end, offset}, 3, path, strlen(path));
}

void stream_mapping_of(uint32_t address, const uint8_t *memory)
{
    const uint32_t vectors = 0xffff0000;
    char line[PAGE];
    FILE *maps;

    for (uint32_t i = 0; i < mapping_count; i++)
        if (address >= mappings[i][0] && address < mappings[i][1])
            return;
    if (address >= vectors) {
        put_mapping(vectors, vectors + PAGE, 0, "[vectors]");
        return;
    }
    maps = fopen("/proc/self/maps", "re");
    if (!maps)
        abort();
    while (fgets(line, sizeof(line), maps)) {
        char *rest, *path = strchr(line, '/');
        uintptr_t start = strtoull(line, &rest, 16) - (uintptr_t)memory;
        uintptr_t end = strtoull(rest + 1, &rest, 16) - (uintptr_t)memory;

        line[strcspn(line, "\n")] = 0;
        if (address - start < end - start)
            put_mapping(start, end, strtoul(rest + strlen(" r--p "), NULL, 16), path ? path : "");
    }
    fclose(maps);
}

static uint32_t put_call(struct call *call)
{
    if (call && !call->number) {
        put(STREAM_CALL, (uint32_t[]){put_call(call->caller), call->kind, call->return_address}, 3,
            "", 0);
        call->number = ++call_count;
    }
    return call ? call->number : 0;
}

/* Like the kernel's copy, it ends at the first page that cannot be read. */
static size_t copy_stack(void *copy, const uint8_t *sp, uint32_t most)
{
    struct iovec local = {copy, most < STACK_COPY ? most : STACK_COPY};
    struct iovec pages[STACK_COPY / PAGE + 1];
    ssize_t size;

    for (size_t i = 0; i <= STACK_COPY / PAGE; sp += pages[i++].iov_len)
        pages[i] = (struct iovec){(void *)sp, PAGE - (uintptr_t)sp % PAGE};
    size = process_vm_readv(getpid(), &local, 1, pages, STACK_COPY / PAGE + 1, 0);
    return size > 0 ? (size_t)size : 0;
}

void stream_sample(uint32_t tid, const uint32_t *registers, const uint8_t *memory,
                   uint32_t stack_end, struct call *innermost)
{
    static uint8_t stack[STACK_COPY];
    uint32_t words[18] = {tid, put_call(innermost)}, sp = registers[13];

    memcpy(words + 2, registers, 16 * sizeof(*registers));
    put(STREAM_SAMPLE, words, 18, stack, copy_stack(stack, memory + sp, stack_end - sp));
}
