"""Single-steps an x86-64 program and its threads with ptrace."""

import ctypes
import functools
import os
import re
import signal
import struct
import subprocess
from collections.abc import Iterator, Sequence
from pathlib import Path

from referee.exact import Layout, Mapping, Step
from referee.shadow import Entry, ShadowStack

LAYOUT = Layout("x86_64", register_mask=0xff0fff, abi=2, slack=1)

TRACEME, CONT, SINGLESTEP, GETREGS, SETREGS, SETOPTIONS = 0, 7, 9, 12, 13, 0x4200
TRACE_CLONES, KILL_ON_EXIT, WAIT_FOR_THREADS = 0x8, 0x100000, 0x40000000
AT_ENTRY = 9
RT_SIGRETURN = 15
MAPPING_CALLS = {9, 10, 11, 25}  # mmap, mprotect, munmap and mremap
SAVED_SP, SAVED_PC = 168, 176    # in a signal frame, from the handler's first stack pointer
LONGEST_COPY, LONGEST_CHAIN = 32768, 127

PTRACE_ORDER = ("r15 r14 r13 r12 bp bx r11 r10 r9 r8 ax cx dx si di orig_ax ip cs flags sp ss "
                "fs_base gs_base ds es fs gs").split()
PERF_ORDER = [PTRACE_ORDER.index(name) for name in
              "ax bx cx dx si di bp sp ip flags cs ss r8 r9 r10 r11 r12 r13 r14 r15".split()]
AX, BP, DX, IP, SP = map(PTRACE_ORDER.index, ("ax", "bp", "dx", "ip", "sp"))

PREFIXES = rb"[\x26\x2e\x36\x3e\x40-\x4f\x64-\x67\xf2\xf3]*"
KINDS = re.compile(PREFIXES + rb"(?:(?P<call>\xe8|\xff[\x10-\x17\x50-\x57\x90-\x97\xd0-\xd7])"
                   rb"|(?P<jump>\xff[\x20-\x27\x60-\x67\xa0-\xa7\xe0-\xe7])"
                   rb"|(?P<ret>[\xc2\xc3])|(?P<system>\x0f\x05)|)")

libc = ctypes.CDLL(None, use_errno=True)
libc.ptrace.argtypes = [ctypes.c_long, ctypes.c_long, ctypes.c_void_p, ctypes.c_void_p]
Registers = ctypes.c_uint64 * len(PTRACE_ORDER)


def ptrace(request: int, tid: int, data: "int | Registers" = 0) -> None:
    if libc.ptrace(request, tid, None, data):
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


def registers_of(tid: int) -> Registers:
    registers = Registers()
    ptrace(GETREGS, tid, registers)
    return registers


class Process:
    """The memory and mappings of the stepped process."""

    def __init__(self, pid: int) -> None:
        self.pid = pid
        self.memory = open(f"/proc/{pid}/mem", "r+b", buffering=0)
        self.code: set[Mapping] = set()
        self.ends: list[int] = []
        self.suspended: dict[int, list[Entry]] = {}
        self.kind_at = functools.cache(lambda pc: KINDS.match(self.read(pc, 15)).lastgroup)

    def read(self, address: int, size: int) -> bytes:
        try:
            return os.pread(self.memory.fileno(), size, address)
        except (OSError, OverflowError):
            return b""

    def word(self, address: int) -> int:
        return int.from_bytes(self.read(address, 8), "little")

    def new_code(self) -> list[Mapping]:
        """Reads the mappings again, and returns the executable ones that are new."""
        lines = re.findall(r"^(\w+)-(\w+) (\S+) (\w+) \S+ \d+ *(.*)",
                           Path(f"/proc/{self.pid}/maps").read_text(), re.M)
        self.ends = [int(line[1], 16) for line in lines]
        known, self.code = self.code, {
            Mapping(int(start, 16), int(end, 16), int(offset, 16), path)
            for start, end, access, offset, path in lines if "x" in access}
        return sorted(self.code - known)

    def stack_of(self, sp: int) -> int:
        """Names a stack by its mapping's end, so each needs a mapping of its own."""
        return next(end for end in self.ends if end >= sp)

    def frame_pointer_chain(self, frame: int) -> list[int]:
        chain = []
        while len(chain) < LONGEST_CHAIN - 1 and len(link := self.read(frame, 16)) == 16:
            frame, return_address = struct.unpack("<2Q", link)
            chain.append(return_address)
        return chain

    def run_to_entry(self) -> None:
        """Lets the loader run at full speed. No frame of its own is left at the entry point."""
        auxv = Path(f"/proc/{self.pid}/auxv").read_bytes()
        entry = dict(struct.iter_unpack("<2Q", auxv))[AT_ENTRY]
        original = self.read(entry, 1)
        os.pwrite(self.memory.fileno(), b"\xcc", entry)
        ptrace(CONT, self.pid)
        os.waitpid(self.pid, 0)
        os.pwrite(self.memory.fileno(), original, entry)
        registers = registers_of(self.pid)
        registers[IP] = entry
        ptrace(SETREGS, self.pid, registers)


class Thread:
    def __init__(self, process: Process, number: int, registers: Registers) -> None:
        self.process, self.number, self.registers = process, number, registers
        self.shadow = ShadowStack(process.suspended, process.stack_of(registers[SP]))
        self.signal = 0  # the one that the last step was to deliver

    def advance(self, now: Registers) -> bool:
        """Follows the step that led to `now`. Returns whether it may have changed mappings."""
        process, shadow, before = self.process, self.shadow, self.registers
        self.registers, sp = now, now[SP]
        kind = process.kind_at(before[IP])
        if self.signal and now[DX] == sp + 8 and process.word(sp + SAVED_SP) == before[SP]:
            shadow.enter_handler(process.stack_of(sp), sp, process.word(sp + SAVED_PC),
                                 process.word(sp))
        elif kind == "call":
            shadow.call(process.stack_of(sp), sp, process.word(sp))
        elif kind in ("jump", "ret"):
            shadow.jump(process.stack_of(sp), sp, now[IP], process.word(sp), kind == "ret")
        elif kind == "system" and before[AX] == RT_SIGRETURN:
            shadow.leave_handler(process.stack_of(sp))
        else:
            return kind == "system" and before[AX] in MAPPING_CALLS
        return False

    def step(self) -> Step:
        process, registers = self.process, self.registers
        sp = registers[SP]
        return Step(self.number, registers[IP],
                    struct.pack("<20Q", *[registers[index] for index in PERF_ORDER]),
                    process.read(sp, min(process.stack_of(sp) - sp, LONGEST_COPY)),
                    self.shadow.truths, process.frame_pointer_chain(registers[BP]))


def follow(process: Process, every: int, interrupt_every: int,
           limit: int) -> Iterator[Mapping | Step]:
    yield from process.new_code()
    threads: dict[int, Thread] = {}
    tid, stop, count = process.pid, signal.SIGSTOP, 0
    while count < limit:
        deliver = 0
        try:
            if stop in (signal.SIGTRAP, signal.SIGSTOP):
                if tid not in threads:
                    threads[tid] = Thread(process, len(threads), registers_of(tid))
                elif threads[tid].advance(registers_of(tid)):
                    yield from process.new_code()
                count += 1
                if count % every == 0:
                    yield threads[tid].step()
                if interrupt_every and count % interrupt_every == 0 and not any(
                        entry.interrupted for entry in threads[tid].shadow.entries):
                    deliver = signal.SIGURG
            else:
                deliver = stop
            threads[tid].signal = deliver
            ptrace(SINGLESTEP, tid, deliver)
        except ProcessLookupError:
            pass  # another thread has ended the process
        while True:
            tid, status = os.waitpid(-process.pid, WAIT_FOR_THREADS)
            if os.WIFSTOPPED(status):
                stop = os.WSTOPSIG(status)
                break
            if tid == process.pid:
                if status:
                    raise RuntimeError(f"the stepped program ended with wait status {status}")
                return


def steps(command: Sequence[str | Path], loader: bool = False, every: int = 1,
          interrupt_every: int = 0, limit: int = 10**7) -> Iterator[Mapping | Step]:
    """Runs `command`, and gives one instruction in `every`, until it ends or has run `limit`.

    Stepping begins at the program's entry point, or with `loader` at the very first instruction.
    `interrupt_every` sends SIGURG that often, so that a handler interrupts all kinds of code.
    """
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {max(allowed)})  # steps are several times quicker on one CPU
    child = subprocess.Popen(command, env={}, stdout=subprocess.DEVNULL, start_new_session=True,
                             preexec_fn=lambda: ptrace(TRACEME, 0))
    try:
        os.waitpid(child.pid, 0)
        ptrace(SETOPTIONS, child.pid, TRACE_CLONES | KILL_ON_EXIT)
        process = Process(child.pid)
        with process.memory:
            if not loader:
                process.run_to_entry()
            yield from follow(process, every, interrupt_every, limit)
    finally:
        os.sched_setaffinity(0, allowed)
        child.kill()
        try:
            while True:
                os.waitpid(-child.pid, WAIT_FOR_THREADS)
        except ChildProcessError:
            child.wait()
