/* Linked into a 32-bit workload: its vDSO can be read only from a process that is still there. */
#include <unistd.h>

__attribute__((destructor)) static void linger(void)
{
    usleep(600000);
}
