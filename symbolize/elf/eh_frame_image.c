#include "symbolize/elf/eh_frame_image.h"

#define NAMES "\0.eh_frame"

/* The class does not matter to a table whose addresses are relative, as those of JIT compilers are.
 */
struct eh_frame_file {
    Elf64_Ehdr header;
    Elf64_Shdr sections[3];
    char names[16];
};

int eh_frame_image(uint16_t machine, uint64_t address, struct cursor table, struct image **image)
{
    const struct eh_frame_file file = {
        .header = {.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB,
                               EV_CURRENT},
                   .e_type = ET_EXEC,
                   .e_machine = machine,
                   .e_version = EV_CURRENT,
                   .e_shoff = offsetof(struct eh_frame_file, sections),
                   .e_ehsize = sizeof(Elf64_Ehdr),
                   .e_shentsize = sizeof(Elf64_Shdr),
                   .e_shnum = 3,
                   .e_shstrndx = 1},
        .sections = {[1] = {.sh_type = SHT_STRTAB,
                            .sh_offset = offsetof(struct eh_frame_file, names),
                            .sh_size = sizeof(NAMES)},
                     [2] = {.sh_name = 1,
                            .sh_type = SHT_PROGBITS,
                            .sh_addr = address,
                            .sh_offset = sizeof(file),
                            .sh_size = table.left}},
        .names = NAMES,
    };
    struct mapped memory;
    int result = mapped_zeros(&memory, sizeof(file) + table.left);

    if (result)
        return result;
    memcpy(memory.bytes, &file, sizeof(file));
    memcpy(memory.bytes + sizeof(file), table.at, table.left);
    return image_from_memory(&memory, image);
}
