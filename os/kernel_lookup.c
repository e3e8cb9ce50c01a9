#include "os/kernel_lookup.h"

#include <linux/bpf.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define HELPER_SNPRINTF 165 /* which older headers lack */

static const uint32_t only_key;

static int bpf(enum bpf_cmd command, union bpf_attr *attr)
{
    return (int)syscall(SYS_bpf, command, attr, sizeof(*attr));
}

/* The kernel refuses an attr whose unused bytes are not zero. */
static union bpf_attr blank(void)
{
    union bpf_attr attr;

    memset(&attr, 0, sizeof(attr));
    return attr;
}

static int new_map(uint32_t value_size, uint32_t flags)
{
    union bpf_attr attr = blank();

    attr.map_type = BPF_MAP_TYPE_ARRAY;
    attr.key_size = sizeof(only_key);
    attr.value_size = value_size;
    attr.max_entries = 1;
    attr.map_flags = flags;
    return bpf(BPF_MAP_CREATE, &attr);
}

static bool use_map(enum bpf_cmd command, int map, void *value)
{
    union bpf_attr attr = blank();

    attr.map_fd = (uint32_t)map;
    attr.key = value ? (uintptr_t)&only_key : 0;
    attr.value = (uintptr_t)value;
    return bpf(command, &attr) == 0;
}

/* Two instructions, which put the address of a place in a map's value in a register. */
#define POINT_AT(destination, map, offset)                                    \
    {BPF_LD | BPF_DW | BPF_IMM, destination, BPF_PSEUDO_MAP_VALUE, 0, (map)}, \
    {                                                                         \
        .imm = (offset)                                                       \
    }

static int load_program(const struct kernel_lookup *lookup, int format)
{
    const struct bpf_insn code[] = {
        POINT_AT(BPF_REG_1, lookup->exchange, sizeof(lookup->value.address)),
        {BPF_ALU64 | BPF_MOV, BPF_REG_2, .imm = sizeof(lookup->value.text)},
        POINT_AT(BPF_REG_3, format, 0),
        POINT_AT(BPF_REG_4, lookup->exchange, 0),
        {BPF_ALU64 | BPF_MOV, BPF_REG_5, .imm = sizeof(lookup->value.address)},
        {BPF_JMP | BPF_CALL, .imm = HELPER_SNPRINTF},
        {BPF_ALU64 | BPF_MOV, BPF_REG_0, .imm = 0},
        {.code = BPF_JMP | BPF_EXIT},
    };
    union bpf_attr attr = blank();

    attr.prog_type = BPF_PROG_TYPE_RAW_TRACEPOINT; /* it is run by hand, and never attached */
    attr.insns = (uintptr_t)code;
    attr.insn_cnt = sizeof(code) / sizeof(*code);
    attr.license = (uintptr_t) "Dual MIT/GPL";
    strcpy(attr.prog_name, "pmcprof_names");
    return bpf(BPF_PROG_LOAD, &attr);
}

bool kernel_lookup_open(struct kernel_lookup *lookup)
{
    char text[] = "%pS";
    int format = new_map(sizeof(text), BPF_F_RDONLY_PROG);

    *lookup = (struct kernel_lookup){.program = -1, .exchange = new_map(sizeof(lookup->value), 0)};
    if (use_map(BPF_MAP_UPDATE_ELEM, format, text) && use_map(BPF_MAP_FREEZE, format, NULL))
        lookup->program = load_program(lookup, format);
    if (format >= 0)
        close(format);
    if (lookup->program < 0)
        kernel_lookup_close(lookup);
    return lookup->program >= 0;
}

void kernel_lookup_close(struct kernel_lookup *lookup)
{
    if (lookup->program >= 0)
        close(lookup->program);
    if (lookup->exchange >= 0)
        close(lookup->exchange);
    lookup->program = lookup->exchange = -1;
}

/* The text is NAME+0xOFFSET/0xSIZE, and then " [MODULE]" if there is one; or else a bare number. */
struct kernel_name kernel_lookup_name(struct kernel_lookup *lookup, uint64_t address)
{
    union bpf_attr run = blank();
    char *offset;

    run.test.prog_fd = (uint32_t)lookup->program;
    lookup->value.address = address;
    lookup->value.text[0] = 0;
    if (!use_map(BPF_MAP_UPDATE_ELEM, lookup->exchange, &lookup->value) ||
        bpf(BPF_PROG_TEST_RUN, &run) ||
        !use_map(BPF_MAP_LOOKUP_ELEM, lookup->exchange, &lookup->value) ||
        !(offset = strstr(lookup->value.text, "+0x")))
        return (struct kernel_name){0};
    *offset = 0;
    if (strncmp(lookup->value.text, "bpf_prog_", strlen("bpf_prog_")) == 0)
        return (struct kernel_name){lookup->value.text, "[bpf]"};
    return (struct kernel_name){lookup->value.text, strchr(offset + 1, '[')};
}
