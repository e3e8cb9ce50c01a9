"""libpmcprof as its users get it."""

import re
import subprocess

import pytest

from harness import BUILD, ROOT, library_example, need

LIBRARY = BUILD / "libpmcprof.so.1"

pytestmark = [pytest.mark.unsanitized,
              pytest.mark.skipif(not LIBRARY.exists(), reason="a static build has no library")]


def test_only_the_header_is_exported():
    symbols = subprocess.check_output([need("nm"), "-D", "--defined-only", LIBRARY], text=True)
    declared = re.findall(r"^PMC_API .*?(\w+)\(", (ROOT / "include/pmcprof.h").read_text(), re.M)
    exported = {line.split()[-1].split("@")[0] for line in symbols.splitlines()}
    assert exported == {*declared, "PMCPROF_1"}


@pytest.mark.parametrize("compiler", [["gcc", "-std=c99"], ["g++", "-x", "c++"]])
def test_the_manuals_example(anyone, work, compiler):
    (work / "example.c").write_text(library_example())
    (work / LIBRARY.name).write_bytes(LIBRARY.read_bytes())
    need(compiler[0])
    subprocess.run([*compiler, "-O2", "-Wall", "-Wextra", "-pedantic", "-Werror", "example.c",
                    "-o", "example", f"-I{ROOT}/include", f"-L{BUILD}", "-lpmcprof",
                    f"-Wl,-rpath,{work}"], cwd=work, check=True)
    with anyone.spawn("./example", stdout=subprocess.PIPE, text=True) as process:
        clock, faults, cycles = (line.split(maxsplit=2) for line in process.stdout)
    assert process.returncode == 0
    assert clock[0] == "task-clock" and int(clock[1]) > 0
    assert faults[0] == "page-faults" and int(faults[1]) >= 16  # 32 MB, even in 2 MB pages
    assert cycles[1].isdigit() or len(cycles[2]) > 20
