"""Functions get the names that a programmer knows, and nothing gets a neighbour's."""

import os
import platform
import random
import re
from pathlib import Path

import pytest
from pytest import approx

from harness import WORKLOADS, need, need_root, need_runtime, need_toolchain
from naming import SOURCES, in_namespaces, name_addresses, notices, place, share_of, symbols, tool
from unwinding import outside_signal_switches

on_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="needs an x86-64 machine")
FAR = "-Wl,--section-start=far_text=0x4000000"
LAYOUTS = {
    "pie": ["-pie"],
    "non-pie": ["-no-pie"],
    "static": ["-static"],
    "static-pie": ["-static-pie"],
    "gold": ["-fuse-ld=gold"],
    "lld": ["-fuse-ld=lld"],
    "two code segments": [FAR],
    "two code segments, lld": [FAR, "-fuse-ld=lld"],
    "32-bit": ["-m32"],
}


def built(build, source, *flags, compiler="gcc"):
    need_toolchain(*flags, compiler=compiler)
    return build(source, *flags, compiler=compiler)


def outer_names(program, addresses):
    return [frames[-1][0] for frames in name_addresses(program, addresses)]


@pytest.mark.statistical
@pytest.mark.parametrize("layout", LAYOUTS)
def test_clones_and_aliases_in_every_layout(pmcprof, build, layout):
    pmcprof.record(built(build, "names/symbols.c", *LAYOUTS[layout]))
    stacks = pmcprof.stacks()
    for name, share in {"work": 40, "parse": 20, "far_away": 20, "local": 20}.items():
        assert stacks.share("main", name) == approx(share, abs=8), stacks


@pytest.mark.statistical
@pytest.mark.parametrize("strip", [["strip"], ["llvm-objcopy", "--strip-sections"]])
def test_stripped_code_is_grouped_by_function(pmcprof, build, work, strip):
    program = build("names/symbols.c", "-rdynamic")
    (work / "bare").write_bytes(program.read_bytes())
    (work / "bare").chmod(0o755)
    tool(*strip, work / "bare")
    pmcprof.record(work / "bare")
    stacks = pmcprof.stacks()
    starts = symbols(program)
    assert starts["sizeless"] == starts["local"]
    for name in "work.part.0", "work.constprop.0.isra.0.cold", "far_away", "local":
        assert stacks.share(f"bare+{starts[name]:#x}") == approx(20, abs=8), stacks
    assert stacks.share("main", "parse") == approx(20, abs=8), stacks
    assert stacks.share("sizeless") == 0


@pytest.mark.statistical
@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_cxx(pmcprof, build, compiler):
    pmcprof.record(build("names/overloads.cpp", "-g", "-std=c++17", compiler=compiler))
    stacks = pmcprof.stacks()
    numbers = ", ".join(map(str, range(400)))
    for name in ("shapes::Point::operator<<(shapes::Point const&) const",
                 "shapes::area(int)", "shapes::area(double)",
                 "shapes::scale(unsigned long, shapes::Point const*)",
                 "shapes::scale(float&&, int (*)(char))",
                 f"void lengthy<{numbers}>(std::integer_sequence<int, {numbers}>)"):
        assert stacks.share("main", name) == approx(11, abs=6), stacks
    assert share_of(stacks, r"main::(\{lambda\(int\)#1\}|\$_0)::operator\(\)\(int\) const") > 5
    both = "void (anonymous namespace)::both<long>(long)"
    assert stacks.share("main", both) == approx(22, abs=6), stacks
    assert pmcprof.stacks("--no-inline").share(both) == approx(11, abs=6)


@pytest.mark.statistical
@pytest.mark.slow
@pytest.mark.parametrize("mangling", [[], ["-Csymbol-mangling-version=v0"]], ids=["default", "v0"])
def test_rust(pmcprof, work, mangling):
    tool("rustc", "-O", "-g", *mangling, "-o", work / "traits", SOURCES / "traits.rs")
    pmcprof.record(work / "traits")
    stacks = pmcprof.stacks()
    assert stacks.share("traits::main", "<traits::geometry::Wheel as traits::geometry::Turn>::turn",
                        "traits::geometry::step") > 80, stacks
    assert share_of(stacks, r"_ZN.*|_R.*|.*::h[0-9a-f]{16}") == 0, stacks


@pytest.mark.statistical
@pytest.mark.slow
@pytest.mark.parametrize("flags", [[], ["-ldflags=-s -w"]], ids=["whole", "stripped"])
def test_go(pmcprof, work, stage, flags):
    tool("go", "build", *flags, "-o", work / "methods", SOURCES / "methods.go",
         env={"GOCACHE": str(stage / "go-cache"), **os.environ})
    pmcprof.record(work / "methods")
    stacks = pmcprof.stacks()
    assert stacks.share("runtime.main", "main.main", "main.(*wheel).cold") > 80, stacks
    assert flags or stacks.share("main.(*wheel).cold", "main.step") > 40, stacks


@pytest.mark.slow
@pytest.mark.parametrize("release, mode", [("system", "exe"), ("system", "pie"), ("1.26", "pie")])
def test_stripped_go_with_cgo(work, stage, release, mode):
    """The same build with symbols gives the true names."""
    need("gcc")
    go = "go" if release == "system" else str(need_runtime("bin/go"))
    tool(go, "build", f"-buildmode={mode}", "-o", work / "whole", SOURCES / "with_c.go",
         env={"GOCACHE": str(stage / "go-cache"), **os.environ, "CGO_ENABLED": "1", "CC": "gcc"})
    tool("strip", "-o", work / "bare", work / "whole")
    starts = symbols(work / "whole")
    wanted = ["main.main", "main.step", "runtime.main", "runtime.mallocgc", "runtime.cgocall"]
    assert outer_names(work / "bare", [starts[name] for name in wanted]) == wanted


@pytest.mark.parametrize("compiler, source, symbol, name", [
    (["ocamlopt", "-o", "wheel"], "wheel.ml", r"camlWheel(__|\.)\$2b\$25_\d+", "Wheel.+%"),
    (["gnatmake", "-q"], "wheel.adb", r"wheel__axle__turn.*", "wheel.axle.turn"),
    (["gdc", "-o", "wheel"], "wheel.d", r"_D5wheel4Axle4turn.*", "wheel.Axle.turn(int)")],
    ids=["OCaml", "Ada", "D"])
def test_other_languages(work, compiler, source, symbol, name):
    tool(*compiler, place(SOURCES / source, work / source).name, cwd=work)
    starts = [at for raw, at in symbols(work / "wheel").items() if re.fullmatch(symbol, raw)]
    assert outer_names(work / "wheel", starts) == [name]


@pytest.mark.parametrize("compiler, linker, linkage", [
    ("gcc", "bfd", "static"), ("g++", "bfd", "static"), ("clang", "gold", "extern"),
    ("clang", "gold", "static"), ("clang", "lld", "static"), ("clang", "mold", "static")])
def test_folded_functions_are_one_frame(pmcprof, build, compiler, linker, linkage):
    folding = [] if linker == "bfd" else ["-ffunction-sections", "-Wl,--icf=all"]
    pmcprof.record(built(build, "names/twins.c", "-g", f"-fuse-ld={linker}", *folding,
                         f"-DLINKAGE={linkage}", compiler=compiler))
    stacks = pmcprof.stacks()
    stack = max(stacks.weights, key=stacks.weights.get)
    frame, inlined = stack[stack.index("main") + 1:][:2]
    twins = re.fullmatch(r"(\S+) \[same code: (\S+) \| (\S+)\]", frame).groups()
    assert {twin.split("(")[0] for twin in twins} == {"the_first", "idle", "the_one_that_runs"}
    assert inlined == f"in_{twins[0]}"

    for twin in twins:
        focused = pmcprof.stacks("--focus", f"^{re.escape(twin)}$")
        assert focused.total == stacks.weight(lambda stack: frame in stack)
        assert "[same code: " in pmcprof.run("annotate", twin.split("(")[0]).stdout


@pytest.mark.parametrize("table", ["symtab", "dynsym"])
@pytest.mark.parametrize("prefix, flags", [
    ("", []), ("arm-linux-gnueabihf-", ["-marm"]), ("arm-linux-gnueabihf-", ["-Wa,-mthumb"]),
    ("aarch64-linux-gnu-", [])], ids=str)
def test_assembly_without_sizes(build, work, prefix, flags, table):
    library = build("names/labels.S", "-shared", "-nostdlib", *flags, compiler=f"{prefix}gcc")
    at = {name: int(address, 16) & ~("arm" in prefix) for address, _, name in
          map(str.split, tool(f"{prefix}nm", library).splitlines())}
    removal = ["-w", "--strip-symbol=hidden*"] if table == "symtab" else ["--strip-all"]
    tool(f"{prefix}objcopy", *removal, library, work / "bare")

    pieces = [("two_exits", "hidden_after_return", "two_exits"),
              ("hidden_after_return", "tail_call", None),
              ("tail_call", "hidden_after_jump", "tail_call"),
              ("hidden_after_jump", "falls_through", None),
              ("falls_through", "hidden_with_unwind_range", "falls_through"),
              ("hidden_with_unwind_range", "dispatch", None),
              ("dispatch", "hidden_cases", "dispatch"),
              ("hidden_cases", "last", "dispatch" if table == "symtab" else None)]
    for first, end, name in pieces:
        names = set(outer_names(work / "bare", range(at[first], at[end])))
        assert {None if "bare+" in found else found for found in names} == {name}, first


@on_x86
@pytest.mark.parametrize("stripped", [False, True], ids=["whole", "stripped"])
def test_the_signal_trampoline(pmcprof, build, work, stripped):
    program = place(built(build, "names/handler.c", "-static"), work / "handler")
    if stripped:
        tool("strip", "--keep-symbol=handler", program)
    pmcprof.record(program)
    stacks = outside_signal_switches(pmcprof.stacks())
    assert stacks.share("__restore_rt", "handler") == stacks.share("handler") > 0, stacks


@on_x86
@pytest.mark.parametrize("flags", [[], ["-m32"]], ids=["64-bit", "32-bit"])
def test_the_vdso_is_named(anyone, build, flags):
    lingering = [WORKLOADS / "linger.c"] if flags else []
    anyone.record(built(build, "names/clock.c", *flags, *lingering))
    functions = anyone.json()["events"][0]["functions"]
    hottest = max((row for row in functions if row["module"] == "[vdso]"),
                  key=lambda row: row["self"])
    assert re.fullmatch(r"__vdso_clock_gettime(64)?", hottest["name"]), functions


@on_x86
def test_a_vdso_body_is_named_after_the_jump_to_it(work):
    (work / "vdso.s").write_text("""
        .globl __vdso_time; .type __vdso_time, @function
        body: .cfi_startproc; nop; nop; ret; .cfi_endproc; .skip 200
        __vdso_time: jmp body; .size __vdso_time, . - __vdso_time""")
    tool("gcc", "-shared", "-nostdlib", "-s", "vdso.s", "-o", "[vdso]", cwd=work)
    body = symbols(work / "[vdso]")["__vdso_time"] - 202
    assert name_addresses("[vdso]", [body], cwd=work) == [[("__vdso_time", "", 0)]]


@on_x86
@pytest.mark.parametrize("prefix, flags", [
    ("", []), ("", ["-Wl,-z,now"]), ("", ["-fcf-protection", "-Wl,-z,ibtplt"]),
    ("", ["-fuse-ld=gold"]), ("", ["-fuse-ld=lld"]), ("", ["-m32"]), ("", ["-m32", "-no-pie"]),
    ("arm-linux-gnueabihf-", []), ("aarch64-linux-gnu-", [])], ids=str)
def test_plt_stubs_agree_with_objdump(build, prefix, flags):
    program = built(build, "names/host.c", *flags, compiler=f"{prefix}gcc")
    stubs = re.findall(r"^([0-9a-f]+) <(\w+@plt)>:", tool(f"{prefix}objdump", "-d", program), re.M)
    assert len(stubs) > 8
    for offset in 0, 4:
        named = name_addresses(program, [int(address, 16) + offset for address, _ in stubs])
        assert [frames[0][0] for frames in named] == [name for _, name in stubs]


@on_x86
@pytest.mark.parametrize("prefix, linker, flags", [
    ("", "ld.mold", []), ("", "ld.mold", ["-Wl,-z,now"]),
    ("", "ld.lld", ["-Wl,-z,retpolineplt"]), ("", "ld.lld", ["-Wl,-z,retpolineplt,-z,now"]),
    ("", "ld.lld", ["-fcf-protection", "-Wl,-z,force-ibt"]),
    ("arm-linux-gnueabihf-", "ld.mold", []), ("arm-linux-gnueabihf-", "ld.lld", []),
    ("arm-linux-gnueabihf-", "arm-linux-gnueabihf-ld.gold", []),
    ("arm-linux-gnueabihf-", "arm-linux-gnueabihf-ld.bfd", ["-Wl,--long-plt"]),
    ("aarch64-linux-gnu-", "ld.mold", []), ("aarch64-linux-gnu-", "ld.lld", [])], ids=str)
def test_plt_stubs_are_named_after_what_main_calls(build, work, prefix, linker, flags):
    (work / "ld").symlink_to(need(linker))
    program = built(build, "names/imports.c", f"-B{work}", *flags, compiler=f"{prefix}gcc")
    main = tool(f"{prefix}objdump", "--disassemble=main", program)
    calls = re.findall(r"\t(?:call|blx?)\s+([0-9a-f]+) <(?!__x86)", main)
    for offset in 0, 8:
        assert outer_names(program, [int(target, 16) + offset for target in calls]) == [
            "getpid@plt", "getuid@plt", "sync@plt"]


def test_libc_goes_by_its_public_names(build):
    libc = re.search(r"/\S*libc\.so\.6", tool("ldd", build("names/clock.c")))[0]
    exported = {name.split("@")[0]: int(address, 16) for address, _, name in
                map(str.split, tool("nm", "-D", "--defined-only", libc).splitlines())}
    wanted = ["malloc", "free", "puts", "fopen", "read", "open", "pthread_mutex_lock", "qsort"]
    named = name_addresses(libc, [exported[name] + 2 for name in wanted])
    assert [frames[-1][0] for frames in named] == wanted


def arm_instructions(program):
    """The address of each instruction, with that of its function."""
    starts = {}
    for line in tool("arm-linux-gnueabihf-objdump", "-d", program).splitlines():
        if label := re.match(r"(\w+) <", line):
            function = int(label[1], 16)
        elif re.match(r" +\w+:\t", line) and not re.search(r"\.word|\.short|nop", line):
            starts[int(line.split(":")[0], 16)] = function
    return starts


@pytest.mark.parametrize("flags", [["-mthumb"], ["-marm"], ["-mthumb", "-funwind-tables"]], ids=str)
def test_arm_functions_with_and_without_symbols(build, work, flags):
    program = build("names/symbols.c", *flags, compiler="arm-linux-gnueabihf-gcc")
    starts = symbols(program)
    names = {starts[name]: name for name in ("far_away", "parse", "main", "local")}
    inside = {at: start for at, start in arm_instructions(program).items() if start in names}
    assert [frames[0][0] for frames in name_addresses(program, inside)] == [
        names[start] for start in inside.values()]
    assert name_addresses(program, [starts["_start"] + 17])[0][0][0] == "_start"

    tool("arm-linux-gnueabihf-strip", "-o", work / "bare", program)
    assert [frames[0][0] for frames in name_addresses(work / "bare", inside)] == [
        f"bare+{start:#x}" for start in inside.values()]


def test_most_of_a_stripped_arm_libc_is_grouped_by_function(build, work):
    program = build("names/symbols.c", "-static", compiler="arm-linux-gnueabihf-gcc")
    tool("arm-linux-gnueabihf-strip", "-o", work / "bare", program)
    starts = arm_instructions(program)
    addresses = random.Random(1).sample(sorted(starts), 3000)
    errors = [int(frames[0][0].split("+")[1], 16) - starts[address] for address, frames in
              zip(addresses, name_addresses(work / "bare", addresses)) if "+" in frames[0][0]]
    exact, joined = errors.count(0), sum(error < 0 for error in errors)
    print(f"{exact} have their function's start, and {joined} that of an earlier one")
    assert exact > 0.95 * len(addresses) and joined < 0.01 * len(addresses)


@pytest.fixture
def kallsyms():
    need_root("to sample the kernel")
    table = [line.split() for line in Path("/proc/kallsyms").read_text().splitlines()]
    if not int(table[-1][0], 16):
        pytest.skip("kptr_restrict hides the kernel's addresses")
    return table


READ_ZEROS = "dd if=/dev/zero of=/dev/null bs=1M count=4000"


def record_with_table(pmcprof, work, rows):
    """Records in a mount namespace whose /proc/kallsyms holds these rows."""
    lines = ("\t".join([" ".join(row[:3]), *row[3:]]) + "\n" for row in rows)
    (work / "kallsyms").write_text("".join(lines))
    command = in_namespaces(f"mount -t proc none /proc; mount --bind kallsyms /proc/kallsyms; "
                            f"{pmcprof.binary} record -e cpu-clock {READ_ZEROS}")
    assert pmcprof.spawn(*command).wait() == 0
    return pmcprof.json()["events"][0]["functions"]


def test_kernel_functions(pmcprof, kallsyms):
    pmcprof.record(*READ_ZEROS.split())
    stacks = pmcprof.stacks()
    assert stacks.share("ksys_read", "vfs_read") > 50, stacks
    known = {row[2].split(".")[0] for row in kallsyms if row[1] in "tTwW"}
    named = {row["name"] for row in pmcprof.json()["events"][0]["functions"]
             if row["module"] == "[kernel]"}
    assert named - {"[kernel]"} <= known


@pytest.mark.parametrize("event, status", [("cpu-clock", 0), ("cpu-clock:u", 1)])
def test_kernel_symbols_are_read_before_the_launch_if_needed(pmcprof, kallsyms, work, monkeypatch,
                                                             event, status):
    (work / "runtime").mkdir(0o700)
    monkeypatch.setenv("XDG_RUNTIME_DIR", str(work / "runtime"))
    pmcprof.record("-e", event, "test", "-e", "runtime/pmcprof-kernel-symbols-1", status=status)


def test_functions_of_a_loadable_module(pmcprof, kallsyms, work):
    """Moves the text from vfs_read onward to a module, whose symbols come last and unsorted."""
    border = next(index for index, row in enumerate(kallsyms) if row[2] == "vfs_read")
    moved = [row[:3] + ["[files]"] for row in reversed(kallsyms[border:])]
    functions = record_with_table(pmcprof, work, kallsyms[:border] + moved)
    total = {(row["module"], row["name"]): row["total"] for row in functions}
    assert total["[files]", "vfs_read"] > max(total.values()) / 2


def test_hidden_kernel_addresses(pmcprof, kallsyms, work):
    functions = record_with_table(pmcprof, work, [["0" * 16, *row[1:]] for row in kallsyms])
    assert {row["name"] for row in functions if row["module"] == "[kernel]"} == {"[kernel]"}
    assert "/proc/kallsyms hides its addresses" in notices(pmcprof)
