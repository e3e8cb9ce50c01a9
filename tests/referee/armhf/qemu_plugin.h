/* The part of QEMU's plugin interface, version 1, that the stepper uses. Debian has no header. */
#ifndef PMC_TESTS_REFEREE_ARMHF_QEMU_PLUGIN_H
#define PMC_TESTS_REFEREE_ARMHF_QEMU_PLUGIN_H

#include <stddef.h>
#include <stdint.h>

#define QEMU_PLUGIN_CB_R_REGS 1

/*
 * r0 to r14 of the emulated CPU, in an instruction's callback. QEMU 7 has no call for this. On an
 * x86-64 host its generated code keeps the address of the CPU's state, which begins with those
 * registers, in rbp; the callback has just saved that in its own frame.
 */
#define QEMU_GUEST_REGISTERS() (*(const uint32_t *const *)__builtin_frame_address(0))

struct qemu_plugin_tb;
struct qemu_plugin_insn;

size_t qemu_plugin_tb_n_insns(const struct qemu_plugin_tb *block);
struct qemu_plugin_insn *qemu_plugin_tb_get_insn(const struct qemu_plugin_tb *block, size_t index);
size_t qemu_plugin_insn_size(const struct qemu_plugin_insn *instruction);
uint64_t qemu_plugin_insn_vaddr(const struct qemu_plugin_insn *instruction);
void *qemu_plugin_insn_haddr(const struct qemu_plugin_insn *instruction);
char *qemu_plugin_insn_disas(const struct qemu_plugin_insn *instruction);

void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t id,
                                           void (*callback)(uint64_t, struct qemu_plugin_tb *));
void qemu_plugin_register_vcpu_insn_exec_cb(struct qemu_plugin_insn *instruction,
                                            void (*callback)(unsigned, void *), int flags,
                                            void *data);
void qemu_plugin_register_atexit_cb(uint64_t id, void (*callback)(uint64_t, void *), void *data);

/* The callback gets six more of the system call's arguments, which it may ignore. */
void qemu_plugin_register_vcpu_syscall_cb(uint64_t id, void (*callback)(uint64_t, unsigned, int64_t,
                                                                        uint64_t, uint64_t));

int qemu_plugin_install(uint64_t id, const void *information, int count, char **arguments);

#endif
