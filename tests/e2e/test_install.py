"""pmcprof as users get it: from the package, from a clone, and through `cmake --install`."""

import os
import re
import subprocess
import time

import pytest

from harness import BUILD, ROOT, Pmcprof, library_example, need, wait_until

pytestmark = [pytest.mark.slow, pytest.mark.unsanitized]

COMMANDS = ["record", "report", "stat", "list", "doctor", "diff", "annotate", "script", "top",
            "push"]


def output(*command, **options):
    result = subprocess.run([str(word) for word in command], capture_output=True, text=True,
                            **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def check_it_profiles(binary, work, build):
    installed = Pmcprof(binary, work)
    installed.record(build("split.c"), 300)
    stacks = installed.stacks("--focus", "^main$")
    assert stacks.share("main", "first", "heavy") == pytest.approx(75, abs=3)


@pytest.fixture(scope="module")
def package(stage):
    need("dpkg-deb", "dpkg-shlibdeps", "file")
    output("cpack", "-B", stage / "package", cwd=BUILD)
    [path] = (stage / "package").glob("pmcprof_*.deb")
    return path


@pytest.fixture(scope="module")
def prefix(package, stage):
    """The package's /usr, unpacked apart so that the machine's own stays as it is."""
    output("dpkg-deb", "--extract", package, stage / "unpacked")
    return stage / "unpacked" / "usr"


@pytest.mark.statistical
def test_the_packaged_program_records_and_reports(prefix, pmcprof, work, build):
    check_it_profiles(prefix / "bin" / "pmcprof", work, build)
    assert re.fullmatch(r"pmcprof \d+\.\d+\.\d+\n", output(prefix / "bin/pmcprof", "--version"))


@pytest.mark.statistical
def test_the_service_is_off_by_default_and_its_command_works(package, prefix, pmcprof, build):
    unit = prefix / "lib/systemd/system/pmcprof.service"
    assert not list(prefix.parent.rglob("*.wants"))
    assert "system" not in output("dpkg-deb", "--info", package, "postinst")

    _, *words, _ = re.search("^ExecStart=(.*)", unit.read_text(), re.M)[1].split()
    words.remove("-a")
    with pmcprof.spawn(build("split.c"), 60000) as target:
        with pmcprof.start(*words, "-p", target.pid) as recorder:
            try:
                wait_until(lambda: list(pmcprof.directory.glob("host-unfinished.*")))
                time.sleep(1)
            finally:
                recorder.terminate()
                recorder.communicate()
                target.kill()
    assert recorder.returncode == 0  # or systemd would call a stop a failure
    assert pmcprof.stacks(".").share("main", "first", "heavy") > 50
    pmcprof.run("diff", "host.*", "host.*")


def test_systemd_accepts_the_service(prefix, work):
    text = (prefix / "lib/systemd/system/pmcprof.service").read_text()
    (work / "pmcprof.service").write_text(text.replace("=pmcprof ", f"={prefix}/bin/pmcprof "))
    result = subprocess.run([need("systemd-analyze"), "verify", "--man=no",
                             work / "pmcprof.service"], capture_output=True, text=True)
    assert result.returncode == 0 and "pmcprof.service" not in result.stderr, result.stderr


def test_the_package_depends_on_what_it_links(package, prefix):
    depends = output("dpkg-deb", "--field", package, "Depends")
    for library in re.findall(r"NEEDED +(\S+)", output("objdump", "-p", prefix / "bin/pmcprof")):
        owners = re.findall(r"^([^: ]+):", output("dpkg", "--search", f"*/{library}"), re.MULTILINE)
        assert set(owners) & set(re.split(r"[,\s]+", depends)), library
    if os.geteuid() == 0:
        output("dpkg", "--no-act", "--install", package)


@pytest.mark.parametrize("command", COMMANDS)
def test_each_command_has_help_with_examples_and_a_man_page(prefix, command):
    help_text = output(prefix / "bin/pmcprof", command, "--help")
    assert f"pmcprof {command}" in help_text.split("Examples:")[1]

    result = subprocess.run([need("man"), "--warnings", "-l", f"pmcprof-{command}.1.gz"],
                            cwd=prefix / "share/man/man1", capture_output=True, text=True,
                            env={**os.environ, "MANWIDTH": "120", "LC_ALL": "C"})
    assert "warning" not in result.stderr
    for option in re.findall(r"--[a-z-]+", help_text):
        assert option in result.stdout


@pytest.mark.parametrize("line, offered", [
    ("re", "record report"),
    ("record --off", "--off-cpu"),
    ("report --format f", "folded firefox"),
    ("stat -e cycles,ins", "cycles,instructions"),
])
def test_bash_completion(prefix, line, offered):
    script = (f"source share/bash-completion/completions/pmcprof; COMP_WORDS=(pmcprof {line}); "
              'COMP_CWORD=$((${#COMP_WORDS[@]} - 1)); '
              '_pmcprof bin/pmcprof "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; '
              'echo "${COMPREPLY[@]}"')
    assert output("bash", "-c", script, cwd=prefix) == offered + "\n"


@pytest.mark.parametrize("line, completed", [
    ("pmcprof doc", "pmcprof doctor"),
    ("pmcprof record --off", "--off-cpu"),
    ("pmcprof report --format fo", "folded"),
])
def test_zsh_completion(prefix, line, completed):
    [function] = prefix.glob("share/zsh/*/_pmcprof")
    script = f"""
        zmodload zsh/zpty; zpty shell zsh -f
        zpty -w shell 'path+=({prefix}/bin); fpath+=({function.parent}); autoload compinit'
        zpty -w shell 'compinit -uD; show() {{ print -r "[${{:-line}}] $BUFFER"; exit }}'
        zpty -w shell 'zle -N show; bindkey "^X^X" show; print ${{:-rea}}dy'
        zpty -r shell text '*ready*'; zpty -n -w shell $'{line}\\t\\C-x\\C-x'
        zpty -r shell text '*line] *\n*'; print -r $text"""
    assert completed in output(need("zsh"), "-fc", script, timeout=60).split("[line]")[-1]


def test_the_librarys_example_builds_against_the_installed_files(pmcprof, work):
    prefix = work / "prefix"
    output("cmake", "--install", BUILD, "--prefix", prefix)
    (work / "example.c").write_text(library_example())
    [pc_file] = prefix.rglob("pmcprof.pc")
    flags = output(need("pkg-config"), "--cflags", "--libs", "pmcprof",
                   env={**os.environ, "PKG_CONFIG_PATH": pc_file.parent})
    output("gcc", "example.c", "-o", "by-pkg-config", *flags.split(),
           f"-Wl,-rpath,{pc_file.parents[1]}", cwd=work)

    (work / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.18)\nproject(example C)\n"
        "find_package(pmcprof 1 REQUIRED)\n"
        "add_executable(by-cmake example.c)\ntarget_link_libraries(by-cmake pmcprof::pmcprof)\n")
    output("cmake", "-S", work, "-B", work / "build", f"-DCMAKE_PREFIX_PATH={prefix}")
    output("cmake", "--build", work / "build")
    for program in "by-pkg-config", "build/by-cmake":
        assert re.search(r"page-faults\D+[1-9]", output(work / program))


@pytest.mark.statistical
def test_a_fresh_clone_runs_and_installs(pmcprof, work, build):
    need("git")
    if not (ROOT / ".git").exists():
        pytest.skip("this tree is not a git checkout")
    clone = work / "clone"
    output("git", "-c", "safe.directory=*", "clone", "--quiet", f"file://{ROOT}", clone)
    output("cmake", "-S", clone, "-B", clone / "build", "-DPMCPROF_TESTS=OFF",
           "-DCMAKE_BUILD_TYPE=None")  # without optimisation, in a third of the time

    assert "find_entry" in output(clone / "scripts/run", cwd=work)
    assert "count_words" in (work / "flamegraph.svg").read_text()
    failed = subprocess.run([clone / "scripts/run", "no-such-program"], cwd=work,
                            capture_output=True, text=True)
    assert (failed.returncode, failed.stdout) == (127, "")

    output("cmake", "--build", clone / "build", "--parallel", os.cpu_count())
    output("cmake", "--install", clone / "build", "--prefix", work / "prefix")
    subprocess.run(["rm", "-r", clone], check=True)
    check_it_profiles(work / "prefix/bin/pmcprof", work, build)
