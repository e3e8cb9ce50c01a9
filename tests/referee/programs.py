"""Real programs to sample, as Debian ships them, each with about a second of work."""

import random
import re
import shlex
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

WORKLOADS = Path(__file__).resolve().parents[1] / "workloads"


class Missing(Exception):
    """A program that a row needs is not installed."""


class Program(NamedTuple):
    name: str
    package: str
    command: str       # split as a shell would, and run among the files of tests/workloads/real
    prepare: str = ""  # a shell command to run first, unsampled
    quick: bool = False


PROGRAMS = [
    Program("sqlite3", "sqlite3", "sqlite3 :memory: '.read work.sql'", quick=True),
    Program("postgres", "postgresql", "sh postgres.sh run", prepare="sh postgres.sh prepare"),
    Program("python3", "python3", "python3 work.py", quick=True),
    Program("perl", "perl", "perl work.pl"),
    Program("ruby", "ruby", "ruby work.rb"),
    Program("php", "php-cli", "php work.php"),
    Program("lua", "lua5.4", "lua5.4 work.lua"),
    Program("tclsh", "tcl", "tclsh work.tcl"),
    Program("bash", "bash", "bash -c 'f() { local s=$1; s=${s//1/one}; [[ $s =~ e2 ]]; }; "
            "for ((i = 0; i < 40000; i++)); do f $i; done; true'"),
    Program("gawk", "gawk", "gawk '{ for (i = 1; i <= NF; i++) seen[toupper($i)]++ } "
            "END { print asorti(seen) }' text text"),
    Program("jq", "jq", "jq -n '[range(100000) | {a: (. * 7919 % 1009), b: tostring}] "
            "| group_by(.a) | tojson | length'"),
    Program("xz", "xz-utils", "xz -1 -T2 -c text", quick=True),
    Program("zstd", "zstd", "zstd -12 -T2 -c text"),
    Program("bzip2", "bzip2", "bzip2 -c text"),
    Program("gzip", "gzip", "gzip -9 -c text"),
    Program("brotli", "brotli", "brotli -q 7 -c text"),
    Program("sort", "coreutils", "sort -k3 text text text text"),
    Program("git", "git", "sh -c 'git diff --no-index --word-diff text other; true'",
            prepare="sed 's/ab/ba/' text > other"),
    Program("openssl sha256", "openssl", "openssl speed -seconds 1 -bytes 4096 sha256"),
    Program("openssl aes-gcm", "openssl", "openssl speed -seconds 1 -bytes 4096 -evp aes-128-gcm"),
    Program("openssl rsa", "openssl", "openssl speed -seconds 1 rsa2048"),
    Program("openssl ecdsa", "openssl", "openssl speed -seconds 1 ecdsap256"),
    Program("gdb (C++, throws)", "gdb", "gdb -nx -batch -x work.gdb"),
    Program("g++ (C++)", "g++", "g++ -std=c++17 -c templates.cc"),
    Program("cmake (C++)", "cmake", "cmake -P work.cmake"),
    Program("gofmt (Go)", "golang-go", "gofmt -l long.go long.go long.go",
            prepare="(cat work.go; for i in $(seq 1500); do sed -n '/^func/,$p' work.go; done) "
            "> long.go"),
    Program("fzf (Go)", "fzf", "sh -c 'cat text text text | fzf --filter abc'"),
    Program("ripgrep (Rust)", "ripgrep", r"rg -c '(\w+a)\s+\w*(b|cd)\w{3,}\b' text text text text"),
    Program("musl's libc", "musl-tools", "./musl",
            prepare="musl-gcc -O2 -s -DROWS=200000 -o musl work.c", quick=True),
]

ENVIRONMENT = {"PATH": "/usr/bin:/bin", "LANG": "C.UTF-8"}


def lay_out(directory: Path) -> Path:
    """Copies the programs' scripts into `directory`, and adds 8 MB of text for them to work on."""
    place = directory / "real"
    if not place.exists():
        shutil.copytree(WORKLOADS / "real", place)
        place.chmod(0o777)
        chance = random.Random(0)
        words = ["".join(chance.choices("abcdefghilmnorstu", k=chance.randint(2, 11)))
                 for _ in range(20000)]
        (place / "text").write_text("".join(" ".join(chance.choices(words, k=10)) + "\n"
                                            for _ in range(100000)))
    return place


def file_name(name: str) -> str:
    return "-".join(re.findall(r"[\w+]+", name))


def require(package: str) -> None:
    status = subprocess.run(["dpkg-query", "-W", "-f", "${db:Status-Status}", package],
                            capture_output=True, text=True) if shutil.which("dpkg-query") else None
    if not status or status.stdout != "installed":
        raise Missing(f"Debian's package {package} is not installed")


def record(pmcprof: Path, program: Program, directory: Path, options: Sequence[str]) -> Path:
    require(program.package)
    place = lay_out(directory)
    environment = {**ENVIRONMENT, "HOME": str(place)}
    if program.prepare:
        subprocess.run(program.prepare, shell=True, cwd=place, env=environment, check=True)
    output = directory / f"{file_name(program.name)}.pmcprof"
    run = subprocess.run([pmcprof, "record", "--no-inline", "-o", output, *options, "--",
                          *shlex.split(program.command)], cwd=place, env=environment, text=True,
                         stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL,
                         stderr=subprocess.PIPE, errors="replace")
    if run.returncode:
        raise RuntimeError(f"recording {program.name} gave status {run.returncode}:\n{run.stderr}")
    return output
