/*
 * The program is loaded when the first Python is seen. By then that is too late to attach it: a
 * task takes over its parent's BPF program only at the moment when it inherits the events. So the
 * events get a stub, which jumps to whatever a table holds, and the program is put into that table.
 *
 * The kernel drops a sample that interrupts any BPF program if the event has one too. The stub is
 * therefore attached early only where it may be needed: to a program that can start another.
 */
#include "profiler/resolve/python/bpf_reader.h"

#if HAVE_BPF
#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <unistd.h>

#include "profiler/resolve/python/launchers.h"
#include "profiler/resolve/python/namespaces.h"

#define RING_BYTES_PER_CPU (1U << 20)
#define RING_BYTES_MIN (4U << 20)
#define RING_BYTES_MAX (32U << 20)

/* The kernel gathers its call chain between taking a sample's time and running the program. */
#define TOLERANCE (NS_PER_MS / 2)

__asm__(".pushsection .rodata\n"
        ".balign 8\n"
        "python_bpf_start: .incbin \"" PYTHON_BPF_OBJECT "\"\n"
        "python_bpf_end:\n"
        ".popsection");
extern const char python_bpf_start[] __attribute__((visibility("hidden")));
extern const char python_bpf_end[] __attribute__((visibility("hidden")));

struct bpf_reader {
    struct python_reader reader;
    struct source *source;
    int jump_table, stub; /* the first is negative until the stub is attached */
    struct bpf_object *object;
    struct ring_buffer *ring; /* NULL until the program is loaded */
    int targets;

    /* During a fetch. */
    python_receiver *receive;
    void *context;
};

static int attach_stub(struct bpf_reader *bpf)
{
    int table = bpf_map_create(BPF_MAP_TYPE_PROG_ARRAY, "pmcprof_jump", 4, 4, 1, NULL);
    const struct bpf_insn code[] = {
        /* bpf_tail_call(context, table, 0), which returns only if the table is empty. */
        {BPF_LD | BPF_DW, BPF_REG_2, BPF_PSEUDO_MAP_FD, 0, table},
        {0},
        {BPF_ALU64 | BPF_MOV | BPF_K, BPF_REG_3, 0, 0, 0},
        {BPF_JMP | BPF_CALL, 0, 0, 0, BPF_FUNC_tail_call},
        /* return 1, which keeps the sample. */
        {BPF_ALU64 | BPF_MOV | BPF_K, BPF_REG_0, 0, 0, 1},
        {BPF_JMP | BPF_EXIT, 0, 0, 0, 0},
    };

    if (table < 0)
        return table;

    int stub = bpf_prog_load(BPF_PROG_TYPE_PERF_EVENT, "pmcprof_stub", "Dual MIT/GPL", code,
                             ARRAY_COUNT(code), NULL);
    int result = stub < 0 ? stub : bpf->source->ops->attach_bpf(bpf->source, false, stub);
    if (result == 0) {
        bpf->jump_table = table;
        bpf->stub = stub;
        return 0;
    }
    if (stub >= 0)
        close(stub);
    close(table);
    return result;
}

static int pass_message(void *reader, void *message, size_t size)
{
    struct bpf_reader *bpf = reader;

    return bpf->receive(bpf->context, cursor_over(message, size));
}

static struct bpf_map *map_named(const struct bpf_reader *bpf, const char *name)
{
    return bpf_object__find_map_by_name(bpf->object, name);
}

static struct bpf_program *program_named(const struct bpf_reader *bpf, const char *name)
{
    return bpf_object__find_program_by_name(bpf->object, name);
}

static int configure(struct bpf_reader *bpf)
{
    struct pid_namespace ours = pid_namespace_of(0);
    int cpus = libbpf_num_possible_cpus();
    uint32_t ring_bytes = RING_BYTES_MIN;

    if (cpus < 0)
        return cpus;
    while (ring_bytes < RING_BYTES_MAX && ring_bytes / RING_BYTES_PER_CPU < (uint32_t)cpus)
        ring_bytes *= 2;
    bpf_map__set_max_entries(map_named(bpf, "walks"), (uint32_t)cpus);
    bpf_map__set_max_entries(map_named(bpf, "messages"), ring_bytes);
    bpf_program__set_autoload(program_named(bpf, "at_tracepoint"),
                              bpf->source->promises.has_tracepoints);
    return bpf_map__set_initial_value(map_named(bpf, ".rodata"), &ours, sizeof(ours));
}

static int connect_programs(struct bpf_reader *bpf)
{
    int program = bpf_program__fd(program_named(bpf, "at_overflow"));
    int result = bpf_map_update_elem(bpf->jump_table, &(uint32_t){0}, &program, BPF_ANY);

    /* A program on a tracepoint runs for every task, whenever it was attached. */
    if (result || !bpf->source->promises.has_tracepoints)
        return result;
    return bpf->source->ops->attach_bpf(bpf->source, true,
                                        bpf_program__fd(program_named(bpf, "at_tracepoint")));
}

static int load(struct bpf_reader *bpf)
{
    size_t size = (uintptr_t)python_bpf_end - (uintptr_t)python_bpf_start;
    int result = bpf->jump_table < 0 ? attach_stub(bpf) : 0;

    if (result)
        return result;
    bpf->object = bpf_object__open_mem(python_bpf_start, size, NULL);
    result = bpf->object ? configure(bpf) : error_code(errno);
    if (!result)
        result = bpf_object__load(bpf->object);
    if (!result)
        result = connect_programs(bpf);
    if (result)
        return result;
    bpf->targets = bpf_map__fd(map_named(bpf, "targets"));
    bpf->ring = ring_buffer__new(bpf_map__fd(map_named(bpf, "messages")), pass_message, bpf, NULL);
    return bpf->ring ? 0 : error_code(errno);
}

static int watch(struct python_reader *reader, int32_t pid, const struct python_target *target,
                 struct error *error)
{
    struct bpf_reader *bpf = (struct bpf_reader *)reader;
    int result = bpf->ring ? 0 : load(bpf);

    if (result == -EPERM)
        return error_set(error, EPERM, "reading them with perf events needs root, for BPF");
    if (result)
        return error_set(error, -result,
                         "the kernel refused the BPF program that reads them (%s), which needs "
                         "64-bit Linux 5.8 or later",
                         strerror(-result));
    /* If the map is full, this process's samples are counted as having no Python frames. */
    bpf_map_update_elem(bpf->targets, &pid, target, BPF_ANY);
    return 0;
}

static void forget(struct python_reader *reader, int32_t pid)
{
    struct bpf_reader *bpf = (struct bpf_reader *)reader;

    if (bpf->ring)
        bpf_map_delete_elem(bpf->targets, &pid);
}

static int fetch(struct python_reader *reader, python_receiver *receive, void *context)
{
    struct bpf_reader *bpf = (struct bpf_reader *)reader;

    bpf->receive = receive;
    bpf->context = context;
    return bpf->ring && ring_buffer__consume(bpf->ring) < 0 ? -ENOMEM : 0;
}

static void free_reader(struct python_reader *reader)
{
    struct bpf_reader *bpf = (struct bpf_reader *)reader;

    ring_buffer__free(bpf->ring);
    bpf_object__close(bpf->object);
    if (bpf->jump_table >= 0) {
        close(bpf->jump_table);
        close(bpf->stub);
    }
    free(bpf);
}

struct python_reader *python_bpf_reader_new(struct source *source, const struct target_spec *spec)
{
    static const struct python_reader_ops ops = {watch, forget, fetch, free_reader};
    struct bpf_reader *bpf = malloc(sizeof(*bpf));

    if (!bpf)
        return NULL;
    *bpf = (struct bpf_reader){.reader = {&ops, source->promises.clock_offset, TOLERANCE},
                               .source = source,
                               .jump_table = -1};
    libbpf_set_print(NULL);
    /* A failure shows again when a Python is seen, and is reported then. */
    if (target_may_start_python(spec))
        attach_stub(bpf);
    return &bpf->reader;
}

#else

static int refuse(struct python_reader *reader, int32_t pid, const struct python_target *target,
                  struct error *error)
{
    (void)reader, (void)pid, (void)target;
    return error_set(error, ENOTSUP,
                     "reading them with perf events needs a build with libbpf-dev and clang");
}

static void free_reader(struct python_reader *reader)
{
    free(reader);
}

struct python_reader *python_bpf_reader_new(struct source *source, const struct target_spec *spec)
{
    static const struct python_reader_ops ops = {.watch = refuse, .free = free_reader};
    struct python_reader *reader = malloc(sizeof(*reader));

    (void)source, (void)spec;
    if (reader)
        *reader = (struct python_reader){.ops = &ops};
    return reader;
}

#endif
