/*
 * Spends a fifth of its time in each of: two clones of `work`, a function with aliases, one in a
 * segment of its own, and a local one that follows a label without a size.
 */
#include "../workload.h"

#define SHARE_MS 40

KEEP static void work_part(void) __asm__("work.part.0");
KEEP static void work_part(void)
{
    burn_ms(SHARE_MS);
}

KEEP static void work_cold(void) __asm__("work.constprop.0.isra.0.cold");
KEEP static void work_cold(void)
{
    burn_ms(SHARE_MS);
}

KEEP void __internal_parse(void);
KEEP void __internal_parse(void)
{
    burn_ms(SHARE_MS);
}
void parse(void) __attribute__((weak, alias("__internal_parse")));
void _IO_parse(void) __attribute__((alias("__internal_parse")));

KEEP __attribute__((section("far_text"))) static void far_away(void)
{
    burn_ms(SHARE_MS);
}

__asm__(".pushsection local_text, \"ax\"\n"
        ".globl sizeless\n"
        ".type sizeless, %function\n"
        "sizeless:\n"
        ".popsection");

KEEP __attribute__((section("local_text"))) static void local(void)
{
    burn_ms(SHARE_MS);
}

int main(void)
{
    work_part();
    work_cold();
    parse();
    far_away();
    local();
    return 0;
}
