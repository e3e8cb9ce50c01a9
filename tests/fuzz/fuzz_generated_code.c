/*
 * Input: a byte for the runtime, a 16-bit address, a jitdump after its 16-bit size, and then the
 * process's memory. That lies at MEMORY_START, and a JVM's begins with gHotSpotVMStructs. Rules are
 * sought around the address, which reads HotSpot's code cache, .NET's prologues and the dump's
 * unwind tables.
 */
#include <sys/uio.h>

#include "symbolize/module_set.h"
#include "symbolize/unwind/rules/generated.h"
#include "tests/fuzz/scratch.h"

#define MEMORY_START 0x1000
#define MEMORY_END 0x20000

static struct cursor memory;

/* Stands in for the C library's, so that the input is the only memory that is ever read. */
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
ssize_t process_vm_readv(pid_t pid, const struct iovec *ours, unsigned long our_count,
                         const struct iovec *theirs, unsigned long their_count, unsigned long flags)
{
    struct cursor from = cursor_from(memory, (uintptr_t)theirs->iov_base - MEMORY_START);
    size_t size = from.left < ours->iov_len ? from.left : ours->iov_len;

    require(pid == getpid() && our_count == 1 && their_count == 1 && !flags);
    if (size)
        memcpy(ours->iov_base, from.at, size);
    return (ssize_t)size;
}

static void find_rules(struct site site)
{
    struct code_blob blob = jit_jvm_blob(module_jit(site.module), site.address);
    struct expression_pool pool = {0};

    require(blob.kind == BLOB_UNKNOWN || (blob.start <= site.address && site.address < blob.end));
    for (; site.attempt < RULE_MAX_ATTEMPTS; site.attempt++)
        require(generated_find_rule(&site, &pool, &(struct rule){0}) == 0);
    generated_follows_call(&site);
    generated_is_java_method(&site);
    vec_free(&pool.operations);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    memory = cursor_over(data, size);
    enum runtime runtime = cursor_u8(&memory) % (RUNTIME_DOTNET + 1);
    uint64_t address = cursor_u16(&memory);
    struct cursor dump = cursor_split(&memory, cursor_u16(&memory));
    struct module_set *set = module_set_new(&(struct module_search){.targets_are_live = true});
    struct module_request request = {.path =
                                         dump.left ? scratch_write("jit-1.dump", dump) : "//anon",
                                     .pid = getpid(),
                                     .start = MEMORY_START,
                                     .end = MEMORY_END};
    struct module *module = set ? module_set_get(set, &request) : NULL;

    require(module && module_jit(module));
    module_set_advance(set, monotonic_ns());
    jit_set_runtime(module_jit(module), runtime, runtime == RUNTIME_JVM ? MEMORY_START : 0);
    for (unsigned i = 0; i < 4; i++)
        find_rules(
            (struct site){&architecture_x86_64, module, address + i * 5ULL, .is_caller = i % 2});
    find_rules((struct site){&architecture_aarch64, module, address, .is_caller = true});
    module_set_free(set);
    return 0;
}
