"""x86-64 instructions, as binutils' objdump decodes them."""

import functools
import re
import subprocess
import tempfile
from collections.abc import Iterator

from referee.code import WINDOW, Code, Flow, Instruction

MODE_BITS = 0
LONGEST = 15
# Decoding from an arbitrary byte falls into step with the true instructions well within this.
RUN_UP = 256

LINE = re.compile(r"^ *([0-9a-f]+):\t(?:(?:bnd|notrack|repz|data16|addr32|[cd]s|rex\S*) +)*"
                  r"(\S+) *(.*)", re.M)
STOPS = {"ret", "lret", "iretq", "hlt", "ud2", "ud1", "int3", "(bad)"}
PADDING = {"nop", "nopl", "nopw"}
LEA = re.compile(rb"[\x48\x4c]\x8d[\x05\x0d\x15\x1d\x25\x2d\x35\x3d](....)", re.S)
SIGRETURN = re.compile(rb"(\x48\xc7\xc0|\xb8)\x0f\0\0\0\x0f\x05")
# The number of clone or clone3 is loaded, and a system call follows.
CLONE = re.compile(rb"(\xb8\x38\0\0\0|\xb8\xb3\x01\0\0|\xb0\x38).{0,40}\x0f\x05", re.S)


def disassemble(data: bytes, address: int) -> list[tuple[str, str, str]]:
    with tempfile.NamedTemporaryFile(buffering=0) as file:
        # Padding gives the last instruction of a segment an end.
        file.write(data + b"\xcc" * (LONGEST + 1))
        return LINE.findall(subprocess.check_output(
            ["objdump", "--disassemble-all", "--disassemble-zeroes", "--no-show-raw-insn",
             "--target=binary", "--architecture=i386:x86-64", f"--adjust-vma={address}", file.name],
            text=True))


def is_switch(operand: str, earlier: list[tuple[str, str, str]]) -> bool:
    """Compilers add a table's 32-bit entry to its address, in position-independent code."""
    register = operand[1:]
    return (any(name == "add" and operands.endswith(register) for _, name, operands in earlier)
            and any(name in ("movslq", "cltq") for _, name, _ in earlier))


def decode(data: bytes, address: int) -> Iterator[Instruction]:
    lines = disassemble(data, address)
    limit = address + len(data) - (LONGEST if len(data) == WINDOW else 0)
    for index, (at, name, operand) in enumerate(lines):
        start = int(at, 16)
        if start >= limit:
            return
        end = int(lines[index + 1][0], 16)
        if name[0] != "j" and not name.startswith(("call", "loop", "xbegin")):
            idle = name in PADDING or (name, operand) == ("xchg", "%ax,%ax")
            yield Instruction(start, end, Flow.STOP if name in STOPS else
                              Flow.PADDING if idle else Flow.NEXT)
            continue
        flow = {"call": Flow.CALL, "jmp": Flow.JUMP}.get(name, Flow.BRANCH)
        if operand.startswith("0x"):
            yield Instruction(start, end, flow, target=int(operand, 16))
        elif "(%rip)" in operand:
            yield Instruction(start, end, flow, slot=int(operand.split("# ")[1], 16))
        elif flow == Flow.JUMP and is_switch(operand, lines[max(index - 4, 0):index]):
            yield Instruction(start, end, Flow.SWITCH)
        else:
            yield Instruction(start, end, flow)


def alignment(_address: int) -> int:
    return 1


def instruction_over(code: Code, address: int) -> Instruction:
    """The instruction that holds this byte, found by decoding from its function's start."""
    function = code.elf.function_at(address)
    start = function.start if function else address - RUN_UP
    while start < address and not code.elf.read(start, 1):
        start += 1
    *_, last = code.sweep(start, address + 1)
    return last


def call_before(code: Code, address: int) -> Instruction | None:
    # The commonest call needs no objdump: other bytes do not hit a function's start by chance.
    last = code.elf.read(address - 4, 5)
    if len(last) == 5 and last[0] == 0xe8:
        target = address + 1 + int.from_bytes(last[1:], "little", signed=True)
        if (function := code.elf.function_at(target)) and function.start == target:
            return Instruction(address - 4, address + 1, Flow.CALL, target)
    instruction = instruction_over(code, address)
    return instruction if instruction.flow == Flow.CALL and instruction.end == address + 1 else None


def is_signal_return(code: Code, address: int) -> bool:
    return bool(SIGRETURN.search(code.elf.read(address - 8, 18)))


def starts_thread(code: Code, address: int) -> bool:
    function = code.elf.function_at(address)
    # glibc gives the child an unwind entry of its own, which begins just after the system call.
    start = max(function.start - 32 if function else 0, address - 96)
    if CLONE.search(code.elf.read(start, address + 64 - start)):
        return True
    # A fiber with no return address at its base starts in a function that has no way out.
    if function and is_address_taken(code, function.start) and not any(
            each.flow in (Flow.STOP, Flow.JUMP) for each in code.sweep(*function[:2])):
        return True
    # No call returns to the base of a fiber, and no instruction runs on into it.
    return any(instruction_over(code, before).flow in (Flow.STOP, Flow.JUMP, Flow.PADDING)
               and is_address_taken(code, before + 1) for before in (address, address - 1))


@functools.lru_cache(maxsize=64)
def offsets_loaded_by_lea(code: Code) -> set[int]:
    return {lea.end() + int.from_bytes(lea[1], "little", signed=True)
            for lea in LEA.finditer(code.elf.data)}


def is_address_taken(code: Code, address: int) -> bool:
    """Whether some `lea` in the file loads this address, as the maker of a fiber must."""
    offset = next(each.offset + address - each.address for each in reversed(code.elf.segments)
                  if each.address <= address)
    return offset in offsets_loaded_by_lea(code)
