/* Calls three functions of libc, in a known order, each through its PLT stub. */
#include <unistd.h>

int main(void)
{
    getpid();
    getuid();
    sync();
    return 0;
}
