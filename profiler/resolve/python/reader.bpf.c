/*
 * Runs in the kernel at each sample, and sends the Python frames of the sampled thread. It uses no
 * kernel types, so one build serves every kernel from 5.8 on.
 */
#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

#include "profiler/resolve/python/walk.h"

#define KEEP_THE_SAMPLE 1

/* Reading a process's memory is open only to programs whose licence is compatible with the GPL. */
char licence[] SEC("license") = "Dual MIT/GPL";

/* The loader sets this. Its inode is 0 for the initial namespace, which needs no translation. */
const volatile struct pid_namespace recorder_namespace = {0};

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, 4096);
    __type(key, int32_t);
    __type(value, struct python_target);
} targets SEC(".maps");

/* One for each CPU: a walk is too large for a per-CPU map. The loader sets the number. */
struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __type(key, uint32_t);
    __type(value, struct python_walk);
} walks SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, 1);
    __type(key, uint32_t);
    __type(value, struct walk_cache);
} caches SEC(".maps");

/* The loader sets the size. */
struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
} messages SEC(".maps");

WALK_INLINE bool walk_read(struct python_walk *walk, void *to, uint32_t size, uint64_t address)
{
    return bpf_probe_read_user(to, size, (const void *)address) == 0;
}

/* Nobody is woken: the messages are fetched when their sample arrives. */
WALK_INLINE bool walk_send(struct python_walk *walk, void *message, uint32_t size)
{
    return bpf_ringbuf_output(&messages, message, size, BPF_RB_NO_WAKEUP) == 0;
}

WALK_INLINE bool find_memory(struct python_walk **walk, struct walk_cache **cache)
{
    uint32_t cpu = bpf_get_smp_processor_id(), first = 0;

    *walk = bpf_map_lookup_elem(&walks, &cpu);
    if (!*walk)
        return false;
    *cache = bpf_map_lookup_elem(&caches, &first);
    return *cache;
}

/* The verifier checks a global function once, however often it is called. */
__attribute__((noinline)) int seek_thread(void)
{
    struct python_walk *walk;
    struct walk_cache *cache;

    return find_memory(&walk, &cache) && walk_seek_thread(walk, cache);
}

__attribute__((noinline)) int next_frame(void)
{
    struct python_walk *walk;
    struct walk_cache *cache;

    return find_memory(&walk, &cache) && walk_next_frame(walk, cache);
}

/* The ids are left 0 if the thread is in another namespace. */
WALK_INLINE struct bpf_pidns_info ids_in(uint64_t device, uint64_t inode)
{
    struct bpf_pidns_info ids = {0};
    uint64_t both = inode ? 0 : bpf_get_current_pid_tgid();

    if (!inode)
        return (struct bpf_pidns_info){.pid = (uint32_t)both, .tgid = both >> 32};
    bpf_get_ns_current_pid_tgid(device, inode, &ids, sizeof(ids));
    return ids;
}

WALK_INLINE int read_stack(void)
{
    struct bpf_pidns_info ids = ids_in(recorder_namespace.device, recorder_namespace.inode);
    const struct python_target *target = bpf_map_lookup_elem(&targets, &ids.tgid);
    struct python_walk *walk;
    struct walk_cache *cache;

    if (!target || !find_memory(&walk, &cache))
        return KEEP_THE_SAMPLE;
    walk->target = *target;
    walk_begin(walk, cache, ids.tgid, ids.pid,
               ids_in(target->pid_namespace.device, target->pid_namespace.inode).pid,
               bpf_ktime_get_ns());
    for (int i = 0; i < WALK_MAX_THREADS && seek_thread(); i++)
        continue;
    for (int i = 0; i < PYTHON_MAX_ENTRIES && next_frame(); i++)
        continue;
    walk_end(walk, cache);
    return KEEP_THE_SAMPLE;
}

SEC("perf_event") int at_overflow(void *context)
{
    return read_stack();
}

SEC("tracepoint") int at_tracepoint(void *context)
{
    return read_stack();
}
