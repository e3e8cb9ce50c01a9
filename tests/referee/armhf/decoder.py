"""ARM and Thumb instructions, as Capstone decodes them. Bit 0 of an address means Thumb."""

import functools
import re
from collections.abc import Iterator
from typing import Any

from referee.code import Code, Flow, Instruction
from referee.programs import Missing

MODE_BITS = 1
MOST_AT_ONCE = 256  # bytes; what follows a jump may be data, or code in the other set

CONDITION = "(eq|ne|cs|hs|cc|lo|mi|pl|vs|vc|hi|ls|ge|lt|gt|le)?"
BRANCH = re.compile(rf"(b|bx|bl|blx|cbz|cbnz){CONDITION}(?:\.w)?")
CONDITIONAL = re.compile(rf"(?:pop|ldm|ldr|mov|add){CONDITION}")
# mov r7 with the number of sigreturn or rt_sigreturn, and svc 0, in each set.
SIGRETURN = re.compile(rb"\x4f\xf0[\x77\xad]\x07\x00\xdf|[\x77\xad]\x70\xa0\xe3\0\0\0\xef")
CLONE = re.compile(rb"\x4f\xf0\x78\x07|\x78\x70\xa0\xe3|\x78\x27")
END_OF_CONTEXT = b"\x04\x00\xb0\xe1"  # movs r0, r4


@functools.cache
def disassembler(is_thumb: bool) -> Any:
    try:
        import capstone
    except ImportError:
        raise Missing("Debian's package python3-capstone is not installed") from None
    return capstone.Cs(capstone.CS_ARCH_ARM,
                       capstone.CS_MODE_THUMB if is_thumb else capstone.CS_MODE_ARM)


def immediate(operands: str) -> int:
    """The last operand, which ARM may give as a byte and a rotation."""
    byte, rotation = re.search(r"#(\w+)(?:, #(\w+))?\]?!?$", operands).groups("0")
    value = int(byte, 0) * 0x100000001 >> int(rotation, 0)
    return value & 0xffffffff


def branch(start: int, end: int, kind: str, condition: str | None, operands: str) -> Instruction:
    flow = (Flow.CALL if kind in ("bl", "blx") else
            Flow.BRANCH if condition or kind.startswith("cb") else Flow.JUMP)
    if "#" in operands:
        return Instruction(start, end, flow, immediate(operands) | (start & 1) ^ (kind == "blx"))
    if operands == "pc":
        return Instruction(start, end, flow, start + 4 & ~3)
    if operands == "lr" and flow != Flow.CALL:
        return Instruction(start, end, Flow.NEXT if condition else Flow.STOP)
    return Instruction(start, end, flow)


def decode(data: bytes, address: int) -> Iterator[Instruction]:
    mode, ip = address & 1, None  # a stub adds up the address of its slot in ip
    for at, size, name, operands in disassembler(bool(mode)).disasm_lite(data[:MOST_AT_ONCE],
                                                                         address - mode):
        start, end = at | mode, at + size | mode
        conditional = (match := CONDITIONAL.match(name)) and match[1]
        if match := BRANCH.fullmatch(name):
            instruction = branch(start, end, match[1], match[2], operands)
        elif name.startswith("tb"):
            instruction = Instruction(start, end, Flow.SWITCH)
        elif re.search(r"pc}|^pc, \[sp\]", operands) and name.startswith(("pop", "ldm", "ldr")):
            instruction = Instruction(start, end, Flow.NEXT if conditional else Flow.STOP)
        elif operands.startswith("pc,"):
            slot = ip + immediate(operands) if ip and operands.startswith("pc, [ip, #") else None
            instruction = Instruction(start, end, Flow.BRANCH if conditional else Flow.JUMP,
                                      slot=slot)
        else:
            instruction = Instruction(start, end, Flow.STOP if name == "udf" else Flow.NEXT)
        base = {"ip, pc, #": at + 8, "ip, ip, #": ip}.get(operands[:9])
        ip = base + immediate(operands) if name == "add" and base and not mode else None
        yield instruction
        if instruction.flow in (Flow.JUMP, Flow.SWITCH, Flow.STOP):
            return


def alignment(address: int) -> int:
    return 2 if address & 1 else 4


def call_before(code: Code, address: int) -> Instruction | None:
    """A frame does not say which set its call is in. If both fit, the target is left open."""
    end = address + 1
    starts = [end - 3, end - 1] + [end - 4] * (end % 4 == 0)
    calls = [each for start in starts
             for each in decode(code.elf.read(start & ~1, end - (start & ~1)), start)
             if each.flow == Flow.CALL and each.address == start and each.end & ~1 == end]
    return calls[0]._replace(target=None) if len(calls) > 1 else next(iter(calls), None)


def is_signal_return(code: Code, address: int) -> bool:
    return bool(SIGRETURN.search(code.elf.read(address - 4, 13)))


def starts_thread(code: Code, address: int) -> bool:
    return bool(CLONE.search(code.elf.read(address - 80, 80))
                or code.elf.read(address + 1, 4) == END_OF_CONTEXT)
