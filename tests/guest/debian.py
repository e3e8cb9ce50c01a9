"""Debian's own armhf programs, for the emulator and for guests."""

import functools
import re
import subprocess
import tarfile
from collections.abc import Iterable
from pathlib import Path

import machine

LIBRARIES = "usr/lib/arm-linux-gnueabihf"
# What a program reads besides its libraries.
DATA = {"python3": "usr/lib/python3.11", "perl": f"{LIBRARIES}/perl-base"}


@functools.cache
def tree(part: str) -> Path:
    """Fetches the `sysroot` or the `programs`, once. See scripts/sysroot.sh."""
    script = f'source scripts/sysroot.sh && fetch_{part} armhf && echo "$pmcprof_cache"'
    fetch = subprocess.run(["bash", "-c", script], cwd=machine.ROOT, capture_output=True, text=True)
    if fetch.returncode:
        raise machine.Unavailable(fetch.stderr.strip().split("\n")[-1])
    return (machine.ROOT / fetch.stdout.strip() / "armhf" / part).resolve()


def with_libraries(paths: Iterable[Path]) -> set[Path]:
    found, waiting = set(), list(paths)
    while waiting:
        if (path := waiting.pop()) not in found:
            found.add(path)
            dynamic = subprocess.check_output(["readelf", "-d", path], text=True)
            waiting += filter(Path.exists, (tree("programs") / LIBRARIES / name for name in
                                            re.findall(r"Shared library: \[(.*)\]", dynamic)))
    return found


def bundle(names: list[str], output: Path) -> Path:
    """An archive of these programs and all that they need, for a guest to unpack in its root."""
    root = tree("programs")
    paths = with_libraries(root / "usr/bin" / name for name in names)
    paths |= {root / DATA[name] for name in names if name in DATA}
    with tarfile.open(output, "w", dereference=True) as archive:
        for path in sorted(paths):
            archive.add(path, path.relative_to(root))
    return output
