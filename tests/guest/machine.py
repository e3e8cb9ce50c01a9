"""Boots Debian's kernel on an emulated ARM machine and runs shell scripts in it.

The kernel and its PMU drivers are real; the counters are QEMU's. The guest has no disk and no
network: its files go in as an initramfs, and results come back through the console.
"""

import base64
import dataclasses
import functools
import io
import itertools
import json
import re
import shutil
import stat
import subprocess
import tarfile
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
BOOT_TIMEOUT = 900
SKIPPED = 77


class Unavailable(Exception):
    """This host lacks something that the guest needs."""


@dataclasses.dataclass(frozen=True)
class Architecture:
    debian: str
    triplet: str
    emulator: str
    build_options: tuple
    build_directory: str


ARMHF = Architecture("armhf", "arm-linux-gnueabihf", "qemu-system-arm", (), "build-arm")
ARM64 = Architecture("arm64", "aarch64-linux-gnu", "qemu-system-aarch64", ("--arm64",),
                     "build-arm64")


@dataclasses.dataclass(frozen=True)
class Setup:
    cpu: str = "cortex-a15"
    pmu: str = None  # the core that the device tree's PMU node names; None leaves the stock tree
    interrupt: int = 7  # the PMU's private interrupt; 7 is the wired one, None declares none
    cpus: int = 1
    pmu_by_cpu: tuple = ()  # in place of `pmu`: a node for each CPU, or None; needs a GICv3
    board: str = "virt,highmem=off"
    dtb: str = None
    console: str = "ttyAMA0"
    megabytes: int = 256
    architecture: Architecture = ARMHF


GIC_V3 = "virt,highmem=off,gic-version=3"

SETUPS = {
    "a15": Setup(pmu="cortex-a15"),
    "a7": Setup(cpu="cortex-a7", pmu="cortex-a7"),
    "a9-driver": Setup(pmu="cortex-a9"),
    "a8-driver": Setup(pmu="cortex-a8"),
    "two-cpus": Setup(pmu="cortex-a15", cpus=2),
    "one-pmu-of-two": Setup(pmu_by_cpu=("cortex-a15", None), cpus=2, board=GIC_V3),
    "two-pmus": Setup(pmu_by_cpu=("cortex-a15", "cortex-a7"), cpus=2, board=GIC_V3),
    "no-interrupt": Setup(pmu="cortex-a15", interrupt=None),
    "wrong-interrupt": Setup(pmu="cortex-a15", interrupt=6),
    "no-pmu": Setup(),
    "dead-a9": Setup(cpu="cortex-a9", board="vexpress-a9", dtb="vexpress-v2p-ca9.dtb"),
    "dead-a8": Setup(cpu="cortex-a8", board="cubieboard", dtb="sun4i-a10-cubieboard.dtb",
                     console="ttyS0", megabytes=512),
    "aarch64": Setup(cpu="cortex-a53", board="virt", architecture=ARM64),
}


@dataclasses.dataclass
class Result:
    """What a job left behind: its exit status, its output and the files in its directory."""

    files: dict = dataclasses.field(repr=False)
    status: int
    stdout: str
    stderr: str

    def text(self, name):
        return self.files[name].decode()

    def json(self, name):
        return json.loads(self.files[name])


def require(*programs):
    for program in programs:
        if not shutil.which(program):
            raise Unavailable(f"{program} is not installed")


@functools.cache
def prepare(architecture):
    """Builds the static pmcprof and fetches the packages. Returns their directory."""
    require(architecture.emulator, "fdtput")
    build = subprocess.run([ROOT / "scripts/build-arm", *architecture.build_options],
                           stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    if build.returncode == SKIPPED:
        raise Unavailable(build.stdout.strip().split("\n")[-1])
    if build.returncode:
        raise RuntimeError(f"the cross build failed:\n{build.stdout[-3000:]}")

    script = 'source scripts/sysroot.sh && fetch_kernel "$1" && echo "$pmcprof_cache/$1"'
    fetch = subprocess.run(["bash", "-c", script, "fetch", architecture.debian], cwd=ROOT,
                           capture_output=True, text=True)
    if fetch.returncode:
        raise Unavailable(fetch.stderr.strip().split("\n")[-1])
    return ROOT / fetch.stdout.strip()


def cross_compile(architecture, source, output, *flags):
    """Builds a program as a Debian user would: -O2, with no unwind tables unless asked for."""
    sysroot = prepare(architecture) / "sysroot"
    libraries = sysroot / "usr/lib" / architecture.triplet
    subprocess.run([f"{architecture.triplet}-gcc", "-O2", "-D_GNU_SOURCE", f"--sysroot={sysroot}",
                    f"-B{libraries}", f"-L{libraries}", f"-ffile-prefix-map={ROOT}=.", source,
                    "-o", output, *flags], check=True)
    return output


def cpio(files):
    """An archive in the kernel's newc format. A value of None makes a directory."""
    archive = bytearray()
    for number, (name, content) in enumerate([*files.items(), ("TRAILER!!!", b"")], 1):
        mode = stat.S_IFDIR | 0o1777 if content is None else stat.S_IFREG | 0o755
        content = content or b""
        fields = (number, mode, 0, 0, 1, 0, len(content), 0, 0, 0, 0, len(name) + 1, 0)
        for part in (b"070701" + b"%08x" * 13 % fields + name.encode() + b"\0", content):
            archive += part + bytes(-len(part) % 4)
    return archive


def root_files(architecture, programs, jobs):
    """The stock libc is there without its debug files, as on a board."""
    sysroot = prepare(architecture) / "sysroot"
    libraries = f"lib/{architecture.triplet}"
    files = dict.fromkeys(["bin", "dev", "etc", "jobs", "lib", libraries, "opt", "proc", "sys",
                           "tmp"])
    for path in [*sysroot.glob("lib/ld-linux*"), sysroot / "bin/busybox",
                 *(sysroot / libraries / name for name in ("libc.so.6", "libgcc_s.so.1"))]:
        files[str(path.relative_to(sysroot))] = path.read_bytes()
    for path in [ROOT / architecture.build_directory / "pmcprof", *programs]:
        files[f"opt/{Path(path).name}"] = Path(path).read_bytes()
    files["init"] = (HERE / "init").read_bytes()
    files["etc/passwd"] = b"root:x:0:0::/:/bin/sh\nnobody:x:65534:65534::/job:/bin/sh\n"
    prelude = (HERE / "prelude.sh").read_text()
    for number, script in enumerate(jobs):
        files[f"jobs/{number:03}"] = (prelude + script).encode()
    return files


def partition_pmus(setup, tree):
    """Gives each CPU its own PMU node, as on big.LITTLE: the GIC splits the interrupt by CPU."""
    def dtc(source, target, text):
        return subprocess.run(["dtc", "-q", "-I", source, "-O", target], input=text, check=True,
                              stdout=subprocess.PIPE).stdout

    def add_partition_cell(match):
        return re.sub(r"(\w+ \w+ \w+)", r"\1 0", match[0])

    text = dtc("dtb", "dts", tree.read_bytes()).decode()
    text = re.sub(r"(?<=\tinterrupts = <).*", add_partition_cell, text)
    gic = re.search(r"intc@\w+", text)[0]
    text += f"/ {{ /delete-node/ pmu; /delete-node/ {re.search(r'pcie@[0-9a-f]+', text)[0]}; }};"
    for cpu, core in enumerate(setup.pmu_by_cpu):
        text += f"""/ {{ {gic} {{ #interrupt-cells = <4>; ppi-partitions {{
            part{cpu}: interrupt-partition-{cpu} {{ affinity = <&{{/cpus/cpu@{cpu}}}>; }};
        }}; }}; }};"""
        if core:
            text += f"""/ {{ pmu{cpu} {{
                compatible = "arm,{core}-pmu"; interrupts = <1 {setup.interrupt} 4 &part{cpu}>;
            }}; }};"""
    tree.write_bytes(dtc("dts", "dtb", text.encode()))


def device_tree(setup, command, directory):
    """The options that choose the device tree. QEMU leaves the PMU node of 32-bit virt empty."""
    if setup.dtb:
        return ["-dtb", prepare(setup.architecture) / "kernel/dtbs" / setup.dtb]
    if not setup.pmu and not setup.pmu_by_cpu:
        return []

    tree = directory / "board.dtb"
    subprocess.run([*command, "-M", f"dumpdtb={tree}"], check=True, capture_output=True)
    if setup.pmu_by_cpu:
        partition_pmus(setup, tree)
        return ["-dtb", tree]
    subprocess.run(["fdtput", "-ts", tree, "/pmu", "compatible", f"arm,{setup.pmu}-pmu"],
                   check=True)
    if setup.interrupt is not None:
        private, level_high, cpu_mask = 1, 4, ((1 << setup.cpus) - 1) << 8
        cells = (str(cell) for cell in (private, setup.interrupt, cpu_mask | level_high))
        subprocess.run(["fdtput", "-tu", tree, "/pmu", "interrupts", *cells], check=True)
    return ["-dtb", tree]


def unpack(encoded):
    with tarfile.open(fileobj=io.BytesIO(base64.b64decode(encoded))) as archive:
        files = {member.name.removeprefix("./"): archive.extractfile(member).read()
                 for member in archive if member.isfile()}
    status, stdout, stderr = (files.pop(name).decode(errors="replace")
                              for name in ("status", "stdout", "stderr"))
    return Result(files, int(status), stdout, stderr)


def boot(setup, jobs, programs=()):
    """Runs the scripts in order under `sh -e`, with pmcprof and the programs on the PATH."""
    packages = prepare(setup.architecture)
    command = [setup.architecture.emulator, "-M", setup.board, "-cpu", setup.cpu,
               "-smp", str(setup.cpus), "-m", str(setup.megabytes), "-accel", "tcg",
               "-nic", "none", "-display", "none", "-monitor", "none"]
    if setup.cpus == 1:
        # One instruction is one cycle and one nanosecond, so a busy host changes no result.
        # QEMU hangs when asked for this with two CPUs.
        command += ["-icount", "shift=0,sleep=off"]

    with tempfile.TemporaryDirectory(prefix="pmcprof-guest-") as name:
        directory = Path(name)
        initrd = directory / "initrd"
        initrd.write_bytes(cpio(root_files(setup.architecture, programs, jobs)))
        command += [*device_tree(setup, command, directory), "-no-reboot", "-serial", "stdio",
                    "-kernel", packages / "kernel/vmlinuz", "-initrd", initrd, "-append",
                    f"console={setup.console} quiet panic=-1 cryptomgr.notests"]
        console = watch(command)

    results = [unpack(block) for block in re.findall(r"<job \d+>(.*?)</job>", console, re.DOTALL)]
    if len(results) < len(jobs):
        raise RuntimeError(f"the guest stopped before finishing:\n{jobs[len(results)]}\n"
                           f"Its console ends:\n{console.split('</job>')[-1][-2000:]}")
    return results


def watch(command):
    """Returns the console's text. Ends the emulator itself, since not every board can reboot."""
    with subprocess.Popen(["timeout", str(BOOT_TIMEOUT), *command], stdin=subprocess.DEVNULL,
                          stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True,
                          errors="replace") as emulator:
        try:
            return "".join(itertools.takewhile(lambda line: "<finished>" not in line,
                                               emulator.stdout))
        finally:
            emulator.terminate()
