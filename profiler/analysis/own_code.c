#include "profiler/analysis/own_code.h"

#include <fnmatch.h>

/* All of these are shell patterns, in which a star crosses slashes. */
static const char *const interpreters[] = {
    "python", "python[23]*", "pypy*",   "node",   "nodejs", "java",      "dotnet",
    "ruby",   "ruby[0-9]*",  "perl",    "perl5*", "php",    "php[0-9]*", "php-fpm*",
    "lua",    "lua5*",       "luajit*", "bash",   "dash",   "zsh",       "beam.smp",
};

/* Wherever they lie, as in a sysroot or a Conda environment. */
static const char *const runtime_libraries[] = {
    "[[]*]",       "ld-linux*",     "ld-musl*",      "libc.so*",     "libc-2.*",    "libm.so*",
    "libpthread*", "libstdc++.so*", "libc++*.so*",   "libgcc_s.so*", "libgomp.so*", "libpython*",
    "libjvm.so",   "libnode.so*",   "libcoreclr.so", "libclrjit.so", "libruby*",    "libperl.so*",
};

/* A program in one of these is still the user's subject, as a packaged server is. */
static const char *const library_places[] = {
    "/lib/*",       "/lib32/*",     "/lib64/*",          "/usr/lib/*",
    "/usr/lib32/*", "/usr/lib64/*", "/nix/store/*",      "/gnu/store/*",
    "/system/lib*", "/apex/*",      "*/lib/python[23]*", "*/lib64/python[23]*",
    "<frozen *",
};

static const char *const source_places[] = {
    "/usr/include/*",  "*/include/c++/*", "/usr/lib/gcc/*", "/usr/lib/llvm*",  "/rustc/*",
    "*/rustlib/src/*", "/usr/src/rustc*", "/usr/lib/go*",   "/usr/share/go-*", "/usr/local/go/*",
};

static const char *const c_libraries[] = {"libc.so*", "libc-2.*", "libpthread*", "ld-musl*"};

/* The JVM's "Interpreter" is not among them: it stands for the program's methods too. */
static const char *const generated_names[] = {
    "JS:* node:*",       "JS:*/node_modules/*", "StubRoutines*",   "I2C/C2I adapters*",
    "flush_icache_stub", "[iv]table *",         "* Runtime1 stub",
};

static const char *const java_packages[] = {"java.*", "javax.*", "jdk.*", "sun.*"};

static bool matches_any(const char *const *patterns, size_t count, const char *text)
{
    for (size_t i = 0; i < count; i++)
        if (fnmatch(patterns[i], text, 0) == 0)
            return true;
    return false;
}

#define MATCHES_ANY(patterns, text) matches_any(patterns, ARRAY_COUNT(patterns), text)

bool is_system_module(const struct catalog *catalog, const struct module_info *module)
{
    const char *name = catalog_text(catalog, module->name);

    switch (module->kind) {
    case MODULE_UNKNOWN:
    case MODULE_JIT:
        return false;
    case MODULE_KERNEL:
        return true;
    case MODULE_PROGRAM:
        return MATCHES_ANY(interpreters, name) || MATCHES_ANY(runtime_libraries, name);
    default:
        return MATCHES_ANY(runtime_libraries, name) ||
               MATCHES_ANY(library_places, catalog_text(catalog, module->path));
    }
}

bool is_system_generated(const struct catalog *catalog, uint32_t function)
{
    if (catalog->modules.items[catalog->functions.items[function].module].kind != MODULE_JIT)
        return false;

    /* The JVM writes "TYPE package.Class.method(TYPE, ...)". */
    const char *name = catalog_function_name(catalog, function), *space = strchr(name, ' ');
    return MATCHES_ANY(generated_names, name) ||
           (space && strchr(space, '(') && MATCHES_ANY(java_packages, space + 1));
}

bool is_kernel_or_libc(const struct catalog *catalog, const struct module_info *module)
{
    return module->kind == MODULE_KERNEL ||
           MATCHES_ANY(c_libraries, catalog_text(catalog, module->name));
}

bool is_system_source(const char *path)
{
    return MATCHES_ANY(source_places, path);
}
