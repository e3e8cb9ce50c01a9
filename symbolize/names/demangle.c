#include "symbolize/names/demangle.h"

#include <libiberty/demangle.h>
#include <pthread.h>
#include <setjmp.h>

#include "internal/buffer.h"
#include "internal/terms.h"

/*
 * libiberty refuses longer C++ names unless told otherwise, since it takes stack in proportion to
 * the name. Those are demangled on a thread whose stack is sized to match.
 */
#define LONGEST_ON_OUR_STACK 1024
#define STACK_BYTES_PER_CHARACTER 1024
#define STACK_BYTES_BASE (2 << 20)

/*
 * The D demangler cannot be stopped half way, and every three back-references, written Q, can
 * triple its output.
 */
#define MAX_D_BACK_REFERENCES 36

#define OCAML_PREFIX "caml"

struct demangling {
    const char *symbol;
    int options;
    struct buffer text;
    bool succeeded;
    jmp_buf stop;
};

/* Back-references let a short symbol expand without bound, so the output is cut at the limit. */
static void collect(const char *piece, size_t size, void *argument)
{
    struct demangling *job = argument;

    buffer_append(&job->text, piece, size);
    if (job->text.size >= NAME_MAX_BYTES || job->text.failed)
        longjmp(job->stop, 1);
}

static bool run_d_demangler(struct demangling *job)
{
    size_t back_references = 0;

    for (const char *at = job->symbol; *at; at++)
        back_references += *at == 'Q';

    char *name = back_references <= MAX_D_BACK_REFERENCES ? dlang_demangle(job->symbol, 0) : NULL;
    if (!name)
        return false;
    buffer_append(&job->text, name, strnlen(name, NAME_MAX_BYTES));
    free(name);
    return true;
}

static void *run_demanglers(void *argument)
{
    struct demangling *job = argument;

    if (job->symbol[1] == 'D') {
        job->succeeded = run_d_demangler(job);
        return NULL;
    }
    job->succeeded = true;
    if (setjmp(job->stop))
        return NULL;
    /* Rust comes first: its legacy names are valid C++ too, but would keep their hash. */
    if (rust_demangle_callback(job->symbol, 0, collect, job))
        return NULL;
    job->text.size = 0;
    job->succeeded = cplus_demangle_v3_callback(job->symbol, job->options, collect, job);
    return NULL;
}

static void run_on_large_stack(struct demangling *job, size_t length)
{
    size_t stack_size = STACK_BYTES_BASE + length * STACK_BYTES_PER_CHARACTER;
    pthread_attr_t attributes;
    pthread_t thread;

    job->options |= DMGL_NO_RECURSE_LIMIT;
    if (pthread_attr_init(&attributes))
        return;
    if (pthread_attr_setstacksize(&attributes, stack_size) == 0 &&
        pthread_create(&thread, &attributes, run_demanglers, job) == 0)
        pthread_join(thread, NULL);
    pthread_attr_destroy(&attributes);
}

static bool starts_clone_suffix(const char *dot)
{
    static const char *const kinds[] = {"cold",       "part",  "isra",   "constprop",
                                        "lto_priv",   "llvm",  "__uniq", "specialized",
                                        "localalias", "clone", "__part"};
    size_t length = strcspn(dot + 1, ".");

    for (size_t i = 0; i < ARRAY_COUNT(kinds); i++)
        if (strlen(kinds[i]) == length && memcmp(dot + 1, kinds[i], length) == 0)
            return true;
    /* A bare number keeps local functions of one name apart. */
    return length && strspn(dot + 1, "0123456789") == length && !dot[1 + length];
}

static void cut_suffixes(char *name)
{
    char *version = name[0] ? strchr(name + 1, '@') : NULL;

    if (version)
        *version = 0;
    for (char *dot = name; *dot && (dot = strchr(dot + 1, '.'));) {
        /* A legacy Rust name writes "::" as "..", and OpenMP numbers the bodies it outlines. */
        if (dot[-1] == '.' || (dot - name > 8 && memcmp(dot - 8, "._omp_fn", 8) == 0))
            continue;
        if (starts_clone_suffix(dot))
            *dot = 0;
    }
}

/* A module's name starts with a capital, which sets these apart from the runtime's caml_alloc. */
static bool is_ocaml(const char *symbol)
{
    return strncmp(symbol, OCAML_PREFIX, strlen(OCAML_PREFIX)) == 0 &&
           isupper((unsigned char)symbol[strlen(OCAML_PREFIX)]) &&
           (strstr(symbol, "__") || strchr(symbol, '.'));
}

/*
 * The compiler appends a number to every function, and that changes from build to build. It is
 * kept for anonymous functions, which have nothing else to tell them apart.
 */
static void cut_ocaml_stamp(char *name)
{
    char *stamp = strrchr(name, '_');

    if (stamp && stamp[1] && !stamp[1 + strspn(stamp + 1, "0123456789")] &&
        !(stamp - name >= 4 && memcmp(stamp - 4, ".fun", 4) == 0))
        *stamp = 0;
}

/* In place: "camlStdlib__List__map_236" becomes "Stdlib.List.map", and "$2b" becomes "+". */
static void decode_ocaml(char *name)
{
    char *to = name;

    for (const char *from = name + strlen(OCAML_PREFIX); *from;) {
        if (from[0] == '_' && from[1] == '_' && to[-1] != '.') {
            *to++ = '.';
            from += 2;
        } else if (from[0] == '$' && isxdigit((unsigned char)from[1]) &&
                   isxdigit((unsigned char)from[2])) {
            *to++ = (char)strtol((char[]){from[1], from[2], 0}, NULL, 16);
            from += 3;
        } else {
            *to++ = *from++;
        }
    }
    *to = 0;
    cut_ocaml_stamp(name);
}

char *demangle(const char *symbol)
{
    char *name = strndup(symbol, NAME_MAX_BYTES);

    if (!name)
        return NULL;
    cut_suffixes(name);
    if (is_ocaml(name))
        decode_ocaml(name);
    if (!is_mangled(name))
        return name;

    struct demangling job = {.symbol = name, .options = DMGL_PARAMS | DMGL_ANSI};
    size_t length = strlen(name);
    if (length > LONGEST_ON_OUR_STACK)
        run_on_large_stack(&job, length);
    else
        run_demanglers(&job);
    if (job.succeeded && job.text.size && !job.text.failed) {
        free(name);
        name = strndup(buffer_text(&job.text), NAME_MAX_BYTES);
    }
    buffer_free(&job.text);
    return name;
}

bool may_be_ada(const char *symbol)
{
    return strncmp(symbol, "_ada_", strlen("_ada_")) == 0 ||
           (islower((unsigned char)symbol[0]) && strstr(symbol, "__"));
}

/*
 * libiberty leaves room to spell out one attribute, such as SO for 'Output, and writes past its
 * buffer if there are more. GNAT puts nothing but an overload's number after one.
 */
static bool has_misplaced_ada_attribute(const char *symbol)
{
    const char *attribute = strchr(symbol, 'S');

    return attribute && attribute[1] && attribute[2 + strspn(attribute + 2, "_0123456789")];
}

char *demangle_ada(const char *symbol)
{
    char *plain = demangle(symbol);

    if (!plain || !may_be_ada(plain) || has_misplaced_ada_attribute(plain))
        return plain;

    /* What it cannot decode comes back in angle brackets. */
    char *decoded = ada_demangle(plain, 0);
    bool succeeded = decoded[0] != '<';
    free(succeeded ? plain : decoded);
    return succeeded ? decoded : plain;
}

char *demangle_go(const char *symbol)
{
    static const char assembly_suffix[] = ".abi0";
    size_t length = strnlen(symbol, NAME_MAX_BYTES);
    size_t suffix = sizeof(assembly_suffix) - 1;

    if (is_mangled(symbol))
        return demangle(symbol);
    if (length > suffix && memcmp(symbol + length - suffix, assembly_suffix, suffix) == 0)
        length -= suffix;
    return strndup(symbol, length);
}
