#include "symbolize/names/symbols.h"

#include <stdio.h>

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

int symbols_name(struct symbols *symbols, const struct span *span, uint64_t address)
{
    struct symbol *symbol = &symbols->all.items[span->id];
    const char *raw = symbols_best_alias(symbols, span, address)->raw;
    char *name = symbols->is_go ? demangle_go(raw) : demangle(raw);

    if (name && symbol->is_stub) {
        if (asprintf(&symbol->name, "%s@plt", name) < 0)
            symbol->name = NULL;
        free(name);
    } else {
        symbol->name = name;
    }
    return symbol->name ? 0 : -ENOMEM;
}

void symbols_free(struct symbols *symbols)
{
    vec_for_each(symbol, &symbols->all)
        free(symbol->name);
    vec_free(&symbols->all);
    spans_free(&symbols->index);
}
