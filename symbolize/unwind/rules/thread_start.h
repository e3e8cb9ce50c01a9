/* Recognises the first frames of a thread where no CFI marks them. */
#ifndef PMC_UNWIND_RULES_THREAD_START_H
#define PMC_UNWIND_RULES_THREAD_START_H

#include "symbolize/unwind/architecture.h"

/* What has been found out about one module. A zeroed one is ready. */
struct thread_start {
    uint64_t entry, entry_size;
    uint64_t setjmp_address; /* 0 unless the module holds the C library */
    bool looked_for_entry, looked_for_setjmp;
};

/* Whether the site is in the code that the kernel starts a program or the dynamic loader at. */
bool thread_start_is_entry(struct thread_start *start, const struct site *site);

/* Whether a caller is the C library calling main or a thread's function. */
bool thread_start_calls_user_code(struct thread_start *start, const struct site *site);

bool thread_start_is_main(const struct site *site);

#endif
