#include "symbolize/unwind/architecture.h"

const struct architecture *architecture_of(enum arch id)
{
    static const struct architecture *const all[ARCH_COUNT] = {
        [ARCH_X86_64] = &architecture_x86_64,
        [ARCH_X86_32] = &architecture_x86_32,
        [ARCH_ARM] = &architecture_arm,
        [ARCH_AARCH64] = &architecture_aarch64,
    };

    return id < ARCH_COUNT ? all[id] : NULL;
}
