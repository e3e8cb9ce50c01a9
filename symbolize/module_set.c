/* Decides which module a mapping belongs to. */
#include <limits.h>
#include <unistd.h>

#include "symbolize/kernel/kernel.h"
#include "symbolize/module_private.h"

struct module_set *module_set_new(const struct module_search *search)
{
    struct module_set *set = calloc(1, sizeof(*set));

    if (!set)
        return NULL;
    set->search = *search;
    set->created_at = monotonic_ns();
    set->unknown = module_set_add(set, "[unknown]", MODULE_UNKNOWN);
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
    hash_index_free(&set->index);
    kernel_free(set->kernel);
    while (set->held_count)
        close(set->held[--set->held_count]);
    free(set);
}

void module_set_advance(struct module_set *set, uint64_t time)
{
    if (set->search.targets_are_live)
        set->now = time;
}

bool module_set_failed(const struct module_set *set)
{
    return set->failed;
}

struct module *module_set_unknown(struct module_set *set)
{
    return set->unknown;
}

struct module *module_set_add(struct module_set *set, const char *path, enum module_kind kind)
{
    struct module *module = calloc(1, sizeof(*module));

    if (!module)
        return NULL;
    *module = (struct module){
        .set = set, .index = (uint32_t)set->modules.count, .kind = kind, .path = strdup(path)};
    if (!module->path || vec_push(&set->modules, module)) {
        module_free(module);
        return NULL;
    }
    return module;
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

static enum module_kind kind_of_file(const struct module *module)
{
    const char *name = module_name(module);
    const char *suffix = strstr(name, ".so");
    GElf_Ehdr header;

    if (module->image && gelf_getehdr(module->image->elf, &header) && header.e_type == ET_EXEC)
        return MODULE_PROGRAM;
    if (name[0] == '[' || (suffix && (!suffix[3] || suffix[3] == '.')))
        return MODULE_LIBRARY;
    return !module->image || (gelf_getehdr(module->image->elf, &header) && header.e_entry)
               ? MODULE_PROGRAM
               : MODULE_LIBRARY;
}

/* The path is part of the key only so that two copies of a file each keep their own name. */
struct module_key {
    const char *path;
    struct file_identity identity;
};

static bool has_key(const struct module *module, const struct module_key *key)
{
    const struct file_identity *a = &module->identity;
    const struct file_identity *b = &key->identity;

    return a->inode == b->inode && a->inode_generation == b->inode_generation &&
           a->device_major == b->device_major && a->device_minor == b->device_minor &&
           a->build_id_size == b->build_id_size &&
           memcmp(a->build_id, b->build_id, a->build_id_size) == 0 &&
           strcmp(module->path, key->path) == 0;
}

static uint64_t hash_key(const struct module_key *key)
{
    return hash_mix(hash_bytes(key->path, strlen(key->path)) ^ key->identity.inode,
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
static struct module *enter_module(struct module *module, const struct module_key *key)
{
    struct module_set *set = module->set;
    struct hash_probe probe;

    if (find_module(set, key, &probe))
        hash_index_remove(&set->index, &probe);
    module->identity = key->identity;
    return hash_index_add(&set->index, hash_key(key), module->index) ? NULL : module;
}

static struct module *get_anonymous(struct module_set *set, const struct module_request *request)
{
    struct module_key key = {.path = "[jit]", .identity.inode = (uint32_t)request->pid};
    struct hash_probe probe;
    struct module *module = find_module(set, &key, &probe);

    if (module && !jit_is_outdated(module->jit))
        return module;
    module = module_set_add(set, key.path, MODULE_JIT);
    if (module)
        module->jit = jit_new(module, request->pid);
    return module && module->jit ? enter_module(module, &key) : NULL;
}

static struct module *get_file(struct module_set *set, const struct module_key *key,
                               const struct module_request *request)
{
    bool is_file = key->path[0] != '[' || strcmp(key->path, "[vdso]") == 0;
    struct hash_probe probe;
    struct module *known = find_module(set, key, &probe);

    /* A file that was out of reach through one process may be within reach through the next. */
    if (known && (!set->search.targets_are_live || !is_file ||
                  (known->image && !module_is_outdated(known, request))))
        return known;

    struct module *module = module_set_add(set, key->path, MODULE_LIBRARY);
    if (!module)
        return NULL;
    module->identity = key->identity;
    build_id_format(key->identity.build_id, key->identity.build_id_size, module->build_id);
    if (is_file)
        module_open(module, request);
    module->kind = kind_of_file(module);
    if (known && !known->image && !module->image) {
        module_free(set->modules.items[--set->modules.count]);
        return known;
    }
    return enter_module(module, key);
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
    if (key.identity.build_id_size > sizeof(key.identity.build_id))
        key.identity.build_id_size = sizeof(key.identity.build_id);
    /* 32-bit and 64-bit processes have a vDSO each. */
    if (strcmp(path, "[vdso]") == 0)
        key.identity.device_minor = request->end > UINT32_MAX;

    struct module *module = get_file(set, &key, request);
    /* Some JIT compilers map their code twice, through a memory file. */
    if (module && !module->image && strncmp(path, "/memfd:", strlen("/memfd:")) == 0)
        return get_anonymous(set, request);
    return module;
}

struct module *module_set_reopen(struct module_set *set, const char *path, const char *build_id,
                                 uint64_t code_checksum)
{
    struct module *module = module_set_add(set, path, MODULE_LIBRARY);

    if (!module)
        return NULL;
    /* It becomes part of paths, and a recording can hold anything. */
    snprintf(module->build_id, sizeof(module->build_id), "%.*s",
             (int)(strspn(build_id, "0123456789abcdef") & ~(size_t)1), build_id);
    module->code_checksum = code_checksum;
    module->is_reopened = true;
    module_open(module, NULL);
    module->kind = kind_of_file(module);
    return module;
}
