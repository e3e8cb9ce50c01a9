#include "symbolize/module_set.h"

#include <fnmatch.h>
#include <limits.h>

#include "internal/hash.h"
#include "symbolize/jit/dump_follower.h"
#include "symbolize/kernel/kernel.h"

struct module_set {
    struct locator locator;
    struct binary_store binaries;
    VEC(struct module *) modules; /* by index; NULL once evicted */
    struct hash_index index;      /* by path and identity */
    size_t module_count;
    uint32_t first_free; /* no lower index is free */
    struct module *unknown;
    struct kernel *kernel;
    VEC(struct module *) kernel_parts; /* by kernel_part_at; NULL until one is sampled */
};

/* The path is part of the key only so that two copies of a file each keep their own name. */
struct module_key {
    const char *path;
    struct file_identity identity;
};

static struct module *add_module(struct module_set *set, const struct module_key *key)
{
    while (set->first_free < set->modules.count && set->modules.items[set->first_free])
        set->first_free++;
    if (set->first_free == set->modules.count && vec_push(&set->modules, NULL))
        return NULL;

    struct module *module = module_new(&set->locator, set->first_free, key->path, &key->identity);
    set->modules.items[set->first_free] = module;
    set->module_count += module != NULL;
    return module;
}

static void remove_module(struct module_set *set, struct module *module)
{
    uint32_t index = module_index(module);

    set->modules.items[index] = NULL;
    set->module_count--;
    set->first_free = index < set->first_free ? index : set->first_free;
    module_free(module);
}

struct module_set *module_set_new(const struct module_search *search)
{
    struct module_set *set = calloc(1, sizeof(*set));

    if (!set)
        return NULL;
    set->locator = (struct locator){.search = *search, .created_at = monotonic_ns()};
    set->unknown = add_module(set, &(struct module_key){.path = "[unknown]"});
    if (!set->unknown) {
        module_set_free(set);
        return NULL;
    }
    return set;
}

void module_set_free(struct module_set *set)
{
    if (!set)
        return;
    vec_for_each(module, &set->modules)
        module_free(*module);
    vec_free(&set->modules);
    vec_free(&set->kernel_parts);
    hash_index_free(&set->index);
    kernel_free(set->kernel);
    free(set);
}

void module_set_advance(struct module_set *set, uint64_t time)
{
    set->locator.record_time = time;
    if (module_set_is_live(set))
        set->locator.now = time;
}

bool module_set_is_live(const struct module_set *set)
{
    return set->locator.search.targets_are_live;
}

bool module_set_failed(const struct module_set *set)
{
    return set->locator.out_of_memory;
}

struct module *module_set_unknown(struct module_set *set)
{
    return set->unknown;
}

static bool is_anonymous(const char *path)
{
    static const char *const prefixes[] = {"//anon", "[anon",     "[heap]",        "[stack",
                                           "/SYSV",  "/dev/zero", "/anon_hugepage"};

    for (size_t i = 0; i < ARRAY_COUNT(prefixes); i++)
        if (strncmp(path, prefixes[i], strlen(prefixes[i])) == 0)
            return true;
    return !path[0];
}

static bool has_key(const struct module *module, const struct module_key *key)
{
    const struct file_identity *a = &module_file(module)->identity;
    const struct file_identity *b = &key->identity;

    return a->inode == b->inode && a->part == b->part &&
           a->inode_generation == b->inode_generation && a->device_major == b->device_major &&
           a->device_minor == b->device_minor && a->build_id_size == b->build_id_size &&
           memcmp(a->build_id, b->build_id, a->build_id_size) == 0 &&
           strcmp(module_file(module)->path, key->path) == 0;
}

static uint64_t hash_key(const struct module_key *key)
{
    return hash_mix(hash_bytes(key->path, strlen(key->path)) ^ key->identity.inode ^
                        key->identity.part << 20,
                    hash_bytes(key->identity.build_id, key->identity.build_id_size));
}

static struct module *find_module(const struct module_set *set, const struct module_key *key,
                                  struct hash_probe *probe)
{
    *probe = hash_probe(hash_key(key));
    for (uint32_t id; (id = hash_index_next(&set->index, probe)) != NO_ID;)
        if (has_key(set->modules.items[id], key))
            return set->modules.items[id];
    return NULL;
}

/* Makes a module the one that its key leads to, in place of any other. */
static struct module *enter_module(struct module_set *set, struct module *module,
                                   const struct module_key *key)
{
    struct hash_probe probe;

    if (find_module(set, key, &probe))
        hash_index_remove(&set->index, &probe);
    return hash_index_add(&set->index, hash_key(key), module_index(module)) ? NULL : module;
}

static struct module_key anonymous_key(int32_t pid)
{
    return (struct module_key){.path = "[jit]", .identity.inode = (uint32_t)pid};
}

/* Takes over one hold of `jit`, which may be NULL. */
static struct module *add_jit_module(struct module_set *set, const struct module_key *key,
                                     struct jit *jit)
{
    struct module *module = jit ? add_module(set, key) : NULL;

    if (!module) {
        jit_release(jit);
        return NULL;
    }
    module_open_jit(module, jit);
    return enter_module(set, module, key);
}

static struct module *get_anonymous(struct module_set *set, const struct module_request *request)
{
    struct module_key key = anonymous_key(request->pid);
    struct hash_probe probe;
    struct module *known = find_module(set, &key, &probe);

    if (known && !module_is_outdated(known, request))
        return known;
    return add_jit_module(set, &key,
                          jit_new(&set->locator, request->pid, known ? module_jit(known) : NULL));
}

void module_set_note_exec(struct module_set *set, int32_t pid)
{
    struct module_key key = anonymous_key(pid);
    struct hash_probe probe;
    struct module *known = find_module(set, &key, &probe);

    if (known)
        jit_note_exec(module_jit(known));
}

/* Code in a file that is not ELF is treated as generated code, but keeps the file's name. */
static struct module *get_other_format(struct module_set *set, struct module_key key,
                                       const struct module_request *request)
{
    struct module *anonymous = get_anonymous(set, request);
    struct hash_probe probe;

    /* Odd, so that it differs from the offset of any member. */
    key.identity.part = (uint64_t)request->pid << 1 | 1;

    struct module *known = find_module(set, &key, &probe);
    if (!anonymous || (known && module_jit(known) == module_jit(anonymous)))
        return anonymous ? known : NULL;
    return add_jit_module(set, &key, jit_hold(module_jit(anonymous)));
}

/* The file's own module, or with a `part` in the key that of the library inside it. */
static struct module *get_file(struct module_set *set, const struct module_key *key,
                               const struct module_request *request)
{
    struct hash_probe probe;
    struct module *known = find_module(set, key, &probe);

    if (known && !module_is_outdated(known, request))
        return known;

    struct module *module = add_module(set, key);
    if (!module || (key->identity.part ? module_open_member(module, &set->binaries, request)
                                       : module_open(module, &set->binaries, request, known)))
        return NULL;
    if (known && module_absorb(known, module)) {
        remove_module(set, module);
        return known;
    }
    return enter_module(set, module, key);
}

/* Gives `outer` itself if the mapping is of no library inside it. */
static struct module *get_member(struct module_set *set, struct module *outer,
                                 struct module_key key, const struct module_request *request)
{
    key.identity.part = request->file_offset & ~UINT64_C(1);
    key.identity.build_id_size = 0;

    size_t count = set->module_count;
    struct module *member = get_file(set, &key, request);
    if (!member || module_has_image(member))
        return member;
    if (set->module_count > count)
        module_note_no_member(outer);
    return outer;
}

/* These files are no ELF files even if they cannot be checked. */
static bool is_named_as_pe(const char *path)
{
    return fnmatch("*.dll", path, FNM_CASEFOLD) == 0 || fnmatch("*.exe", path, FNM_CASEFOLD) == 0;
}

static struct module *get_jitdump(struct module_set *set, const char *path,
                                  const struct module_request *request)
{
    struct module *module = get_anonymous(set, request);

    return module && !jit_add_dump(module_jit(module), path, request) ? module : NULL;
}

struct module *module_set_get(struct module_set *set, const struct module_request *request)
{
    static const char deleted[] = " (deleted)";
    char path[PATH_MAX];
    struct module_key key = {path, request->identity};
    size_t length = strnlen(request->path, sizeof(path) - 1);

    if (is_anonymous(request->path))
        return get_anonymous(set, request);
    if (length > strlen(deleted) && strcmp(request->path + length - strlen(deleted), deleted) == 0)
        length -= strlen(deleted);
    snprintf(path, sizeof(path), "%.*s", (int)length, request->path);
    if (is_jitdump_path(path))
        return get_jitdump(set, path, request);
    if (key.identity.build_id_size > sizeof(key.identity.build_id))
        key.identity.build_id_size = sizeof(key.identity.build_id);
    /* 32-bit and 64-bit processes have a vDSO each. */
    if (strcmp(path, "[vdso]") == 0)
        key.identity.device_minor = request->end > UINT32_MAX;

    struct module *module = get_file(set, &key, request);
    if (module && module_may_hold_member(module, request))
        module = get_member(set, module, key, request);
    if (!module || module_has_image(module))
        return module;
    /* Some JIT compilers map their code twice, through a memory file. */
    if (strncmp(path, "/memfd:", strlen("/memfd:")) == 0)
        return get_anonymous(set, request);
    if (module_is_other_format(module) || (is_named_as_pe(path) && !module_build_id(module)[0]))
        return get_other_format(set, key, request);
    return module;
}

struct module *module_set_reopen_jit(struct module_set *set, const char *path, uint64_t identity)
{
    return add_jit_module(set, &(struct module_key){path, .identity.part = identity},
                          jit_reopen(&set->locator, identity));
}

struct module *module_set_reopen(struct module_set *set, const char *path, const char *build_id,
                                 uint64_t code_checksum)
{
    struct module *module = add_module(set, &(struct module_key){.path = path});

    return module && !module_reopen(module, &set->binaries, build_id, code_checksum) ? module
                                                                                     : NULL;
}

uint32_t module_set_index_limit(const struct module_set *set)
{
    return (uint32_t)set->modules.count;
}

struct module *module_set_evictable(const struct module_set *set, uint32_t index)
{
    struct module *module = set->modules.items[index];

    return module && module != set->unknown && module_kind(module) != MODULE_KERNEL ? module : NULL;
}

void module_set_evict(struct module_set *set, struct module *module)
{
    struct module_key key = {module_file(module)->path, module_file(module)->identity};
    struct hash_probe probe;

    if (find_module(set, &key, &probe) == module)
        hash_index_remove(&set->index, &probe);
    remove_module(set, module);
}

int module_set_load_kernel(struct module_set *set)
{
    if (set->kernel)
        return 0;

    struct module *core = add_module(set, &(struct module_key){.path = KERNEL_CORE_NAME});
    if (!core || vec_push(&set->kernel_parts, core) ||
        !(set->kernel = kernel_new(&set->locator, module_file(core)->log)))
        return -ENOMEM;
    module_open_kernel(core, set->kernel);
    return 0;
}

struct module *module_set_kernel(struct module_set *set, uint64_t address)
{
    if (module_set_load_kernel(set))
        return NULL;

    uint32_t part = kernel_part_at(set->kernel, address);
    while (set->kernel_parts.count <= part)
        if (vec_push(&set->kernel_parts, NULL))
            return NULL;

    struct module **module = &set->kernel_parts.items[part];
    if (!*module && (*module = add_module(
                         set, &(struct module_key){.path = kernel_part_name(set->kernel, part)})))
        module_open_kernel(*module, set->kernel);
    return *module;
}
