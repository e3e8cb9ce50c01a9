"""Ordering, grouping, hiding frames and setting idle time apart."""

import json
import re

import pytest

from harness import need
from invented import MS, Frame, Recording, application

LIBC = "/usr/lib/x86_64-linux-gnu/libc.so.6"


def folded(pmcprof, *options):
    return {";".join(stack): weight // MS
            for stack, weight in pmcprof.stacks(*options).weights.items()}


def rows(pmcprof, *options):
    """The table's lines, heading first, as lists of cells."""
    table = pmcprof.run("report", "-e", "cpu-clock", *options).stdout.split("\n\n")[2]
    return [re.split(r"  +", line.strip()) for line in table.splitlines()]


@pytest.fixture
def app(pmcprof):
    application().save(pmcprof)
    return pmcprof


def test_sort_total(app):
    for options in ["--sort", "total"], ["--children"]:
        assert [row[-1] for row in rows(app, "-n", 3, *options)[1:4]] == ["main", "parse", "walk"]
    assert app.json("--sort", "total")["events"][0]["functions"][0]["name"] == "main"
    assert rows(app, "--sort", "self") == rows(app, "--stdio", "--no-children") == rows(app)


def test_the_table_ends_with_the_stacks_that_lack_callers(app):
    assert rows(app, "-n", 1)[2] == ["-", "10.0%", "-", "-", "[truncated]"]


@pytest.mark.parametrize("theirs, ours", [("dso", "module"), ("comm", "comm"), ("sym", "function"),
                                          ("comm,dso,symbol", "comm,function"), ("pid", "process")])
def test_the_sort_keys_of_perf_choose_the_grouping(app, theirs, ours):
    assert rows(app, "--sort", theirs) == rows(app, "--by", ours)


def test_two_keys(app):
    heading, *table = rows(app, "--by", "thread,function")
    assert heading[-3:] == ["thread", "module", "function"]
    assert [(row[0], row[-3]) for row in table if row[-1] == "walk"] == [
        ("20.0%", "worker (tid 11)"), ("15.0%", "worker (tid 12)")]
    entries = app.json("--by", "module,process")["events"][0]["functions"]
    assert {(entry["group"], entry["name"]): entry["self"] // MS for entry in entries} == {
        ("app (pid 10)", "app"): 900, ("app (pid 10)", "libc.so.6"): 0,
        ("tool (pid 20)", "[kernel]"): 100, ("tool (pid 20)", "libc.so.6"): 0}
    assert [(row[0], row[-1]) for row in rows(app, "--by", "comm,cpu")[:3]] == [
        ("share", "comm / cpu"), ("40.0%", "app / cpu 0"), ("20.0%", "worker / cpu 1")]
    assert "more than two" in app.run("report", "--by", "cpu,comm,line", status=2).stderr


@pytest.mark.parametrize("options, kept", [
    ("--comm worker", ["worker"]), ("--comm worker-*", ["worker-1", "worker-2"]),
    ("--comm ^worker-[0-9]$", ["worker-1", "worker-2"]), ("--comm g++", ["g++"]),
    ("--comm g|worker-1", ["g", "g++", "worker-1"]), ("--not-comm w* --not-comm g", ["g++"]),
    ("--comm w* --not-comm *2", ["worker", "worker-1"])])
def test_thread_names_and_patterns(pmcprof, options, kept):
    recording = Recording()
    for tid, name in enumerate(["worker", "worker-1", "worker-2", "g++", "g"], 1):
        recording.add("f", thread=name, tid=tid)
    recording.save(pmcprof)
    assert sorted(stack[0] for stack in pmcprof.stacks(*options.split()).weights) == kept
    pmcprof.run("report", *options.split(), "-o", "part.pmcprof")
    assert sorted(stack[0] for stack in pmcprof.stacks("-i", "part.pmcprof").weights) == kept


def test_hide_charges_the_nearest_caller_and_drops_nothing(app):
    assert folded(app, "--hide", "^(skip|walk|merge|read|vfs_read)$|truncated") == {
        "app;main;parse": 400, "app;main;qsort;compare": 150, "worker;start;visit": 200,
        "worker;start": 150, "tool;[truncated];[hidden]": 100}
    assert "hides nothing" in app.run("report", "--hide", "nowhere").stderr
    assert "--hide" in app.run("report", "--hide", "f", "-o", "new.pmcprof", status=2).stderr


def test_own_code(pmcprof):
    main, server = Frame("main"), "/usr/lib/postgresql/15/bin/postgres"
    (Recording().event("cpu-clock").event("off-cpu", frequency=0)
     .add([Frame("start", LIBC), main, Frame("qsort", LIBC), Frame("compare")], 1)
     .add([main, Frame("write", LIBC), Frame("vfs_write", "[kernel]")], 2)
     .add([main, Frame("ours", "/opt/app/lib/libours.so"), Frame("time", "[vdso]")], 4)
     .add([Frame("eval", "/opt/conda/bin/python3.11"), Frame("ext", "/src/ext.so")], 8)
     .add([Frame("query", server), Frame("deflate", "/lib/libz.so.1")], 16)
     .add([Frame("worker_thread", "[kernel]")], 1)
     .add([main, Frame("schedule", "[kernel]")], event="off-cpu").save(pmcprof))
    assert folded(pmcprof, "--own-code") == {
        "app;main;compare": 1, "app;main": 2, "app;main;ours": 4, "app;ext": 8, "app;query": 16,
        "app;[hidden]": 1}
    assert folded(pmcprof, "--own-code", "-e", "off-cpu") == {"app;main;[blocked]": 1}


def test_own_code_leaves_out_the_libraries_of_java_and_node(pmcprof):
    own = ["Interpreter", "java.lang.String shop.Cart.name(java.util.List)", "JS:f /app/a.js:1:1"]
    theirs = ["void jdk.internal.misc.Unsafe.park(boolean, long)", "int java.util.HashMap.size()",
              "StubRoutines (1)", "JS:emit node:events:1:1", "JS: /app/node_modules/x/i.js:1:1"]
    Recording().add([Frame(name, "[jit]") for name in own + theirs]).save(pmcprof)
    assert folded(pmcprof, "--own-code") == {";".join(["app", *own]): 1}


@pytest.mark.statistical
def test_own_code_leaves_out_the_standard_templates(pmcprof, work):
    (work / "a.cpp").write_text("""
        #include <map>
        #include <string>
        __attribute__((noinline)) int fill(std::map<std::string, int> &map) {
            for (int i = 0; i < 200000; i++) map[std::to_string(i * 7919L % 99991)]++;
            return map.empty();
        }
        int main() { auto map = new std::map<std::string, int>; return fill(*map) * 2; }""")
    assert pmcprof.spawn(need("g++"), "-O2", "-g", "a.cpp", "-o", "a").wait() == 0
    pmcprof.record("-F", 5000, "./a")
    everything, own = pmcprof.stacks(), pmcprof.stacks("--own-code")
    assert any("_Rb_tree" in name for stack in everything.weights for name in stack)
    assert own.total == everything.total
    names = {name.split("(")[0] for stack in own.weights for name in stack if "@plt" not in name}
    # The linker adds these to every program.
    names -= {"_start", "_init", "_fini", "frame_dummy", "register_tm_clones",
              "deregister_tm_clones", "__do_global_dtors_aux"}
    assert "fill" in names and names <= {"a", "main", "fill", "[hidden]", "[truncated]"}


def test_idle_time_is_set_apart_for_people_only(pmcprof):
    idle = [Frame("do_idle", "[kernel]"), Frame("halt", "[kernel]")]
    swapper = dict(thread="swapper", pid=0, tid=0)
    (Recording().add("main", 150).add(idle, 800, **swapper)
     .add([*idle, Frame("asm_common_interrupt", "[kernel]"), Frame("net_rx", "[kernel]")], 50,
          **swapper).save(pmcprof))
    text = " ".join(pmcprof.run("report").stdout.split())
    assert "200 ms in 200 samples (and 800 ms idle, 80.0% of all" in text and "filtered" not in text
    assert [(row[0], row[-1]) for row in rows(pmcprof)[1:3]] == [("75.0%", "main"),
                                                                 ("25.0%", "net_rx")]
    for options in ["--idle"], ["--comm", "swapper"], ["--focus", "do_idle"]:
        assert rows(pmcprof, *options)[1][-1] == "halt"
    report = json.loads(pmcprof.run("report", "--format", "json").stdout)
    assert report["events"][0]["total"] == pmcprof.stacks().total == 1000 * MS
