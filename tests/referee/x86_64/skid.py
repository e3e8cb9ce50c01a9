"""Reshapes single-stepped instructions as the kernel's drivers deliver precise and NMI samples."""

import random
import struct
from collections import deque
from collections.abc import Callable, Iterable, Iterator

from referee.exact import Mapping, Step

Steps = Iterable[Mapping | Step]

BX, SP, IP, R12 = 1, 7, 8, 16  # places among a step's registers
LEAST_SKID, MOST_SKID = 50, 300


def register(step: Step, place: int) -> int:
    return struct.unpack_from("<Q", step.registers, 8 * place)[0]


def with_registers(step: Step, values: dict[int, int]) -> bytes:
    registers = bytearray(step.registers)
    for place, value in values.items():
        struct.pack_into("<Q", registers, 8 * place, value)
    return bytes(registers)


def memory_from(address: int, steps: list[Step]) -> bytes:
    """The stack from `address` up at the last step. What lies below its sp was left by others."""
    memory = b""
    for step in reversed(steps):
        sp = register(step, SP)
        if not memory:
            memory, start = step.stack, sp
        elif sp < start:
            memory, start = step.stack[:start - sp] + memory, sp
        if start <= address:
            break
    return memory[address - start:]


def pebs(steps: list[Step]) -> Step:
    """The address is that of a retired instruction, and the registers are from just after it."""
    retired, after, interrupt = steps[0], steps[1], steps[-1]
    return retired._replace(registers=with_registers(after, {IP: retired.pc}),
                            stack=memory_from(register(after, SP), steps[1:]),
                            chain=interrupt.chain, interrupted_pc=interrupt.pc)


def ibs(steps: list[Step]) -> Step:
    """Only the address is that of the tagged instruction."""
    tagged, interrupt = steps[0], steps[-1]
    return tagged._replace(registers=with_registers(interrupt, {IP: tagged.pc}),
                           stack=interrupt.stack, chain=interrupt.chain,
                           interrupted_pc=interrupt.pc)


def with_skid(shape: Callable[[list[Step]], Step], steps: Steps) -> Iterator[Mapping | Step]:
    """Each of the first thread's instructions, interrupted a random number of them later."""
    chance, window = random.Random(1), deque[Step](maxlen=MOST_SKID)
    for step in steps:
        if isinstance(step, Mapping):
            yield step
        elif step.tid == 0:
            window.append(step)
            if len(window) == MOST_SKID:
                yield shape(list(window)[:chance.randint(LEAST_SKID, MOST_SKID)])


def in_nmi(steps: Steps) -> Iterator[Mapping | Step]:
    """An NMI that hits the kernel reports bx and r12 to r15 as -1. Here every third one does."""
    lost = dict.fromkeys([BX, *range(R12, R12 + 4)], 2**64 - 1)
    for count, step in enumerate(steps):
        is_hit = isinstance(step, Step) and count % 3 == 0
        yield step._replace(registers=with_registers(step, lost)) if is_hit else step
