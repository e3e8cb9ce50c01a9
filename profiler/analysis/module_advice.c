#include "profiler/analysis/module_advice.h"

#define KEEP_FRAME_POINTERS \
    "have the runtime keep frame pointers (-XX:+PreserveFramePointer for the JVM)"

static bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

/* Returns false, adding nothing, unless the module is the system's and its package could help. */
static bool suggest_debug_package(const struct catalog *catalog, const struct module_info *module,
                                  struct buffer *text)
{
    const char *name = catalog_text(catalog, module->name);
    const char *path = catalog_text(catalog, module->path);
    bool is_packaged = starts_with(path, "/lib") ||
                       (starts_with(path, "/usr/") && !starts_with(path, "/usr/local/"));

    if (!is_packaged || module->has_symbols)
        return false;
    /* glibc's libc.so is a linker script, so a library of that name is musl. */
    if (starts_with(name, "ld-musl") || starts_with(name, "libc.musl") ||
        strcmp(name, "libc.so") == 0)
        buffer_printf(text, "install musl-dbgsym (musl-dbg on Alpine) and record again");
    else if (starts_with(name, "libc.so.6") || starts_with(name, "libm.so.6") ||
             starts_with(name, "ld-linux"))
        buffer_printf(text, "install libc6-dbg (glibc-debuginfo on Fedora) and record again");
    else
        buffer_printf(text,
                      "install the -dbgsym or debuginfo package for %s ('dpkg -S' names its "
                      "package) and record again",
                      path);
    return true;
}

/* As when it was read from the process, or overwritten: it need not be stripped at all. */
static bool is_incomplete(const struct catalog *catalog, const struct module_info *module)
{
    vec_for_each(notice, &catalog->notices.list)
        if (notice->topic == TOPIC_MODULE_INCOMPLETE && notice->subject &&
            strcmp(notice->subject, catalog_text(catalog, module->name)) == 0)
            return true;
    return false;
}

int advise_on_unnamed_code(const struct catalog *catalog, const struct module_info *module,
                           struct notices *notices)
{
    const char *name = catalog_text(catalog, module->name);
    struct buffer text = {0};

    if (module->problem || (!module->has_symbols && is_incomplete(catalog, module)) ||
        (name[0] == '[' && module->kind != MODULE_JIT))
        return 0;
    if (name[0] == '[') {
        buffer_printf(&text,
                      "hot generated code shows as [jit], as its process's perf map or jitdump "
                      "does not list it; have the runtime list all code, stubs included");
    } else if (module->kind == MODULE_JIT) {
        buffer_printf(&text,
                      "hot code in %s has no names, as it is no ELF file and no perf map lists it; "
                      "for .NET, record with --jit and DOTNET_ReadyToRun=0",
                      name);
    } else if (module->has_symbols) {
        buffer_printf(&text,
                      "hot functions in %s show as addresses, as none of its symbols covers them; "
                      "if local symbols were removed, give report a copy with all of them with "
                      "--debug-dir; in assembly, use .type and .size",
                      name);
    } else {
        buffer_printf(&text, "hot functions in %s show as addresses, as it is stripped; ", name);
        if (!suggest_debug_package(catalog, module, &text))
            buffer_printf(&text, "give report an unstripped copy with --debug-dir");
    }
    return notices_take_text(notices, &text);
}

void advise_on_missing_rules(const struct catalog *catalog, const struct module_info *module,
                             struct buffer *text)
{
    if (module->kind == MODULE_JIT && starts_with(catalog_fact(catalog, "arch"), "armv"))
        buffer_printf(text, "on 32-bit ARM, only the tables in a jitdump can cross generated code");
    else if (module->kind == MODULE_JIT)
        buffer_printf(text, KEEP_FRAME_POINTERS);
    else if (module->kind == MODULE_UNKNOWN || catalog_text(catalog, module->name)[0] == '[')
        buffer_printf(text, "no file describes that code, so only frame pointers can cross it");
    else if (!suggest_debug_package(catalog, module, text))
        buffer_printf(text, "build it with -fasynchronous-unwind-tables or -g, and give assembly "
                            ".cfi directives");
}

/* Our own recordings hold no stack bytes, so a file that is found later cannot mend their stacks.
 */
void advise_on_missing_file(const struct catalog *catalog, const struct module_info *module,
                            struct buffer *text)
{
    if (module->kind == MODULE_UNKNOWN || catalog_text(catalog, module->name)[0] == '[')
        buffer_printf(text, "no file describes that code, so nothing can unwind it");
    else if (!starts_with(catalog_fact(catalog, "recorder"), "perf"))
        buffer_printf(text, "its file was out of reach or had changed; record again while it stays "
                            "in place and may be read");
    else if (!module->problem)
        buffer_printf(text, "only its debug file was found, which lacks the unwind tables; put the "
                            "file itself beside that");
    else
        buffer_printf(
            text,
            "its file is missing or is another build; give that build's directory with --symfs%s",
            module->build_id ? " or --debug-dir" : "");
}

void advise_on_broken_chain(const struct module_info *module, struct buffer *text)
{
    buffer_printf(text, "%s",
                  module->kind == MODULE_JIT ? KEEP_FRAME_POINTERS
                                             : "build it with -fno-omit-frame-pointer");
}

void advise_on_short_copy(const struct catalog *catalog, const struct module_info *module,
                          enum stack_end end, struct buffer *text)
{
    if (starts_with(catalog_fact(catalog, "recorder"), "perf"))
        buffer_printf(text, "; pmcprof record reads the rest from the running program");
    else if (end == STACK_PAGE_NOT_COPIED)
        buffer_printf(text,
                      "; the rest is read only from a process that we may trace and that lives "
                      "on for a moment");
    else
        buffer_printf(text, "; the rest is read only from a process that we may trace, and used "
                            "only where the callers stay for some milliseconds");
    /* On 32-bit ARM, the kernel misreads the frames that compilers make. */
    if (module->arch != ARCH_ARM)
        buffer_printf(text, "; or build with -fno-omit-frame-pointer, and for more than 127 frames "
                            "raise kernel.perf_event_max_stack");
}
