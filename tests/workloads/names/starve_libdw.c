/* For LD_PRELOAD: fails the allocations of libdw's memory pool, which are about a page each. */
#include <dlfcn.h>
#include <string.h>

void *__libc_malloc(size_t size);

void *malloc(size_t size)
{
    Dl_info caller;

    if (size > 4000 && size < 4096 && dladdr(__builtin_return_address(0), &caller) &&
        strstr(caller.dli_fname, "libdw"))
        return NULL;
    return __libc_malloc(size);
}
