#include "symbolize/unwind/rules/dotnet.h"

#include "symbolize/x86/decode.h"

#define MAX_PROLOGUE_BYTES 128
#define MAX_FRAME_BYTES (1 << 20)
#define PAGE_BYTES 4096
#define PAGES_SEARCHED 3
#define DOTNET_ALIGNMENT 16

static const uint8_t replacement_entry[] = {0x48, 0x8b, 0x45, 0x00, 0x50};

/* Without a map: the nearest aligned address that begins as .NET's methods with a frame do, or 0.
 */
static uint64_t guess_dotnet_start(const struct site *site)
{
    uint8_t bytes[PAGE_BYTES];
    uint64_t first = site->address - site->address % PAGE_BYTES + PAGE_BYTES;

    for (int page = 0; page < PAGES_SEARCHED; page++) {
        first -= sizeof(bytes);
        if (jit_read(module_jit(site->module), first, bytes, sizeof(bytes)) != sizeof(bytes))
            return 0;
        for (size_t at = sizeof(bytes); at;) {
            at -= DOTNET_ALIGNMENT;
            if (first + at <= site->address &&
                (memcmp(bytes + at, replacement_entry, sizeof(replacement_entry)) == 0 ||
                 (bytes[at] == PUSH_RBP && bytes[at + 1] &&
                  strchr("\x41\x48\x50\x53", bytes[at + 1]))))
                return first + at;
        }
    }
    return 0;
}

/*
 * .NET replaces a method in the middle of a long loop by code that extends the method's frame. That
 * code's frame pointer leads to the replaced method and from there past its caller. Its prologue
 * stores registers at the top of the old frame, right below the caller's rbp, which gives the size:
 *
 *     mov (%rbp), %rax; push %rax; sub $32, %rsp; mov %r15, 104(%rsp); ...; lea 32(%rsp), %rbp
 */
bool offer_dotnet_replacement(struct candidates *candidates, const struct site *site,
                              struct jit_place place)
{
    struct jit *jit = module_jit(site->module);
    uint8_t bytes[MAX_PROLOGUE_BYTES];
    struct x86_instruction next;
    struct rule traced;
    int32_t top = 0;

    if (jit_runtime(jit) != RUNTIME_DOTNET || site->architecture->id != ARCH_X86_64)
        return false;

    size_t size =
        jit_read(jit, place.size ? place.start : guess_dotnet_start(site), bytes, sizeof(bytes));
    if (size < sizeof(replacement_entry) ||
        memcmp(bytes, replacement_entry, sizeof(replacement_entry)) != 0)
        return false;
    if (trace_from_sp(site, place.start, place.start + place.size, &traced))
        offer_rule(candidates, traced);
    for (size_t at = sizeof(replacement_entry); x86_decode(bytes + at, size - at, true, &next);
         at += next.length) {
        if (next.opcode == 0x89 && next.base == X86_SP && !top && next.displacement > 0 &&
            next.displacement < MAX_FRAME_BYTES)
            top = next.displacement;
        if (next.opcode != 0x8d || next.reg != X86_BP || next.base != X86_SP)
            continue;
        if (next.displacement >= 0 && top > next.displacement) {
            struct rule rule =
                fixed_frame_rule(site->architecture, top - next.displacement + 3 * WORD);

            rule.cfa.base = site->architecture->fp;
            offer_rule(candidates, rule);
        }
        break;
    }
    return true;
}
