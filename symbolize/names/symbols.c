#include "symbolize/names/symbols.h"

#include "internal/twins.h"
#include "symbolize/names/demangle.h"

int symbols_add(struct symbols *symbols, uint64_t start, uint64_t size, struct symbol symbol)
{
    if (vec_push(&symbols->all, symbol))
        return -ENOMEM;
    return spans_add(&symbols->index, start, size, (uint32_t)symbols->all.count - 1);
}

int symbols_sort(struct symbols *symbols)
{
    return spans_sort(&symbols->index);
}

const struct span *symbols_find(const struct symbols *symbols, uint64_t address)
{
    return spans_find(&symbols->index, address);
}

static bool is_obsolete(const struct symbol *symbol)
{
    const char *version = strchr(symbol->raw, '@');

    return symbol->is_obsolete || (version && version[1] != '@');
}

static int binding_rank(const struct symbol *symbol)
{
    return symbol->binding == STB_LOCAL ? 2 : symbol->binding == STB_WEAK;
}

/* Negative when `a` is the better name: free before cfree@GLIBC_2.2.5 and __libc_free. */
static int compare_aliases(const struct symbol *a, const struct symbol *b)
{
    int order = COMPARE(is_obsolete(a), is_obsolete(b));

    if (!order)
        order = COMPARE(strspn(a->raw, "_"), strspn(b->raw, "_"));
    if (!order)
        order = COMPARE(binding_rank(a), binding_rank(b));
    if (!order)
        order = COMPARE(strcspn(a->raw, "@"), strcspn(b->raw, "@"));
    return order ? order : strcmp(a->raw, b->raw);
}

struct symbol *symbols_best_alias(const struct symbols *symbols, const struct span *span,
                                  uint64_t address)
{
    struct symbol *best = &symbols->all.items[span->id];

    while (span > symbols->index.all.items && span[-1].start == span->start) {
        struct symbol *alias = &symbols->all.items[(--span)->id];

        if (span_end(span) > address && compare_aliases(alias, best) < 0)
            best = alias;
    }
    return best;
}

/* Any file with Ada code in it refers to GNAT's run-time library. */
static bool holds_ada(struct symbols *symbols)
{
    if (symbols->ada == ADA_UNCHECKED) {
        symbols->ada = ADA_ABSENT;
        vec_for_each(table, &symbols->string_tables)
            if (memmem(table->at, table->left, "__gnat_", strlen("__gnat_")) ||
                memmem(table->at, table->left, "libgnat", strlen("libgnat")))
                symbols->ada = ADA_PRESENT;
    }
    return symbols->ada == ADA_PRESENT;
}

static char *demangle_in(struct symbols *symbols, const char *raw)
{
    if (symbols->is_go)
        return demangle_go(raw);
    return may_be_ada(raw) && holds_ada(symbols) ? demangle_ada(raw) : demangle(raw);
}

/* A name without its version, leading underscores, and the "64" of large-file variants. */
static struct cursor stem_of(const struct symbol *symbol)
{
    const char *start = symbol->raw + strspn(symbol->raw, "_");
    size_t length = strcspn(start, "@");

    return cursor_over(start,
                       length - (length > 2 && !memcmp(start + length - 2, "64", 2) ? 2 : 0));
}

/* Names that a C library gives its own functions. gfortran's "__module_MOD_name" is not one. */
static bool is_reserved(const char *raw)
{
    return (strncmp(raw, "__", 2) == 0 && !strstr(raw, "_MOD_")) || strncmp(raw, "_IO_", 4) == 0;
}

/* Weakness says nothing in C++, where every inline function is weak. */
static bool is_weak_alias(const struct symbol *symbol)
{
    return symbol->binding == STB_WEAK && !is_mangled(symbol->raw);
}

/*
 * A symbol table does not say whether two symbols at one address are two names of one function, or
 * two functions that were folded. Second names follow conventions, though, and whatever follows
 * none counts as a twin.
 */
static bool is_twin(const struct symbol *symbol, const struct symbol *best)
{
    struct cursor stem = stem_of(symbol), best_stem = stem_of(best);

    if (symbol->is_alias || best->is_alias || is_obsolete(symbol) || is_reserved(symbol->raw) ||
        is_weak_alias(symbol) || is_weak_alias(best))
        return false;
    return stem.left != best_stem.left || memcmp(stem.at, best_stem.at, stem.left) != 0;
}

typedef VEC(char *) name_list;

static int compare_names(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

static int gather_twins(struct symbols *symbols, const struct span *span, uint64_t address,
                        const struct symbol *best, name_list *twins)
{
    for (size_t i = (size_t)(span - symbols->index.all.items) + 1; i--;) {
        const struct span *other = &symbols->index.all.items[i];
        const struct symbol *symbol = &symbols->all.items[other->id];

        if (other->start != span->start)
            break;
        if (span_end(other) <= address || !is_twin(symbol, best))
            continue;

        char *name = demangle_in(symbols, symbol->raw);
        if (!name || vec_push(twins, name)) {
            free(name);
            return -ENOMEM;
        }
    }
    vec_sort(twins, compare_names);
    return 0;
}

/* Clones of one function, and the two constructors of a C++ class, demangle alike and show once. */
static void append_twins(struct buffer *name, const char *best, const name_list *twins)
{
    const size_t room = NAME_MAX_BYTES - sizeof(TWINS_OPEN "18446744073709551615 more" TWINS_CLOSE);
    size_t listed = 0, left_out = 0;

    for (size_t i = 0; i < twins->count; i++) {
        const char *twin = twins->items[i];

        if (!strcmp(twin, best) || (i && !strcmp(twin, twins->items[i - 1])))
            continue;
        if (name->size + strlen(TWINS_OPEN) + strlen(twin) > room)
            left_out++;
        else
            buffer_printf(name, "%s%s", listed++ ? TWINS_SEPARATOR : TWINS_OPEN, twin);
    }
    if (left_out)
        buffer_printf(name, "%s%zu more", listed ? TWINS_SEPARATOR : TWINS_OPEN, left_out);
    if (listed || left_out)
        buffer_append_text(name, TWINS_CLOSE);
}

int symbols_name(struct symbols *symbols, const struct span *span, uint64_t address)
{
    struct symbol *symbol = &symbols->all.items[span->id];
    const struct symbol *best = symbols_best_alias(symbols, span, address);
    char *best_name = demangle_in(symbols, best->raw);
    struct buffer name = {0};
    name_list twins = {0};

    if (best_name && gather_twins(symbols, span, address, best, &twins) == 0) {
        buffer_printf(&name, "%s%s", best_name, symbol->is_stub ? "@plt" : "");
        append_twins(&name, best_name, &twins);
        symbol->name = name.failed ? NULL : strdup(buffer_text(&name));
    }
    vec_for_each(twin, &twins)
        free(*twin);
    vec_free(&twins);
    buffer_free(&name);
    free(best_name);
    return symbol->name ? 0 : -ENOMEM;
}

void symbols_free(struct symbols *symbols)
{
    vec_for_each(symbol, &symbols->all)
        free(symbol->name);
    vec_free(&symbols->all);
    vec_free(&symbols->string_tables);
    spans_free(&symbols->index);
}
