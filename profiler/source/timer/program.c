#include "profiler/source/timer/program.h"

#include <fcntl.h>
#include <gelf.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "os/status.h"

static bool names(const Elf_Data *strings, const char *name)
{
    return memmem(strings->d_buf, strings->d_size, name, strlen(name) + 1);
}

static void read_imports(Elf *elf, struct program_traits *traits)
{
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        GElf_Shdr header;

        if (!gelf_getshdr(section, &header) || header.sh_type != SHT_STRTAB ||
            !(header.sh_flags & SHF_ALLOC))
            continue;

        const Elf_Data *strings = elf_rawdata(section, NULL);
        if (!strings || !strings->d_buf)
            continue;
        traits->checks_leaks = names(strings, "__asan_init") || names(strings, "__lsan_init") ||
                               memmem(strings->d_buf, strings->d_size, "liblsan.so", 10);
        traits->traces = !traits->checks_leaks && names(strings, "ptrace");
        traits->reads_signals = names(strings, "sigwait") || names(strings, "sigwaitinfo") ||
                                names(strings, "sigtimedwait") || names(strings, "signalfd");
    }
}

static bool lost_privileges(int32_t pid, const char *path)
{
    struct task_status task;
    struct stat file;

    if (stat(path, &file) || task_status_read(pid, &task))
        return false;
    return ((file.st_mode & S_ISUID) && file.st_uid != task.effective_user) ||
           ((file.st_mode & S_ISGID) && (file.st_mode & S_IXGRP) &&
            file.st_gid != task.effective_group) ||
           (!task.capabilities && getxattr(path, "security.capability", NULL, 0) > 0);
}

struct program_traits program_examine(int32_t pid)
{
    char path[32];

    snprintf(path, sizeof(path), "/proc/%d/exe", pid);

    struct program_traits traits = {.lost_privileges = lost_privileges(pid, path)};
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return traits;
    elf_version(EV_CURRENT);

    Elf *elf = elf_begin(fd, ELF_C_READ, NULL);
    if (elf)
        read_imports(elf, &traits);
    elf_end(elf);
    close(fd);
    return traits;
}
