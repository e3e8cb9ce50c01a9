"""`push` and `record --push`, against a stand-in for Pyroscope on loopback."""

import base64
import contextlib
import os
import re
import signal
import socket
import subprocess
import time

import pytest

import hostile
from harness import ROOT, need, wait_until
from invented import MS, Recording, application
from pyroscope import Store

SECRET = "hunter2-very-secret"
CREDENTIALS = "PMCPROF_PUSH_CREDENTIALS"


@pytest.fixture
def store(pmcprof, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.delenv(CREDENTIALS, raising=False)
    if "built without libcurl" in pmcprof.run("push", "none", "none", status=1).stderr:
        pytest.skip("pmcprof was built without libcurl")
    with Store() as running:
        yield running


@pytest.fixture
def small(pmcprof):
    return Recording().add("main work", 200).save(pmcprof)


def test_each_event_arrives_with_its_stacks_and_labels(pmcprof, store):
    result = pmcprof.run("push", "--label", "region=eu 1 & more", store.url,
                         application().save(pmcprof))
    assert f"pushed 2 profiles to {store.url}" in result.stderr
    clock, faults = store.profiles
    assert (clock.series, clock.type, clock.unit) == ("process_cpu", "cpu", "nanoseconds")
    assert clock.labels == {"service_name": "app", "region": "eu 1 & more"}
    assert clock.stacks.weights == {
        ("app", "main", "parse"): 300 * MS, ("app", "main", "parse", "skip"): 100 * MS,
        ("app", "main", "qsort", "merge", "compare"): 150 * MS,
        ("app", "start", "walk", "walk", "visit", "walk"): 200 * MS,
        ("app", "start", "walk"): 150 * MS, ("tool", "[truncated]", "read", "vfs_read"): 100 * MS}
    assert (faults.series, faults.unit, faults.stacks.total) == ("page_faults", "count", 600)


def test_no_event_is_filed_as_another(pmcprof, store):
    series = {"cpu-clock:u": "process_cpu", "task-clock": "task_clock", "off-cpu": "waiting",
              "cycles:u": "cycles_u", "cycles/u/": "cycles_u_5", "cpu-migrations": "CPU_migrations",
              "block:block_rq_issue": "BLOCK_BLOCK_rq_issue", "cpu/event=0x3c/": "CPU_event_0x3c"}
    recording = Recording()
    for event in series:
        recording.event(event).add("main", 200, event=event)
    pmcprof.run("push", store.url, recording.event("silent").save(pmcprof))
    assert [profile.series for profile in store.profiles] == list(series.values())


def test_go_reads_what_is_sent(pmcprof, store, work):
    pmcprof.run("push", store.url, application().save(pmcprof))
    (work / "sent.pb.gz").write_bytes(store.profiles[0].body)
    top = subprocess.run([need("go"), "tool", "pprof", "-top", "-unit=ms", "sent.pb.gz"], cwd=work,
                         check=True, capture_output=True, text=True).stdout
    rows = {line.split()[-1]: line.split() for line in top.splitlines()}
    assert "Type: cpu" in top and rows["parse"][0] == "300ms" and rows["main"][3] == "550ms"


@pytest.mark.parametrize("stacks, padding", [(17000, 0), (1500, 2000)], ids=["stacks", "bytes"])
def test_a_profile_beyond_the_limits_keeps_its_total_and_its_hot_stacks(pmcprof, store, stacks,
                                                                        padding):
    recording = Recording().add("main hot", 5000)
    for index in range(stacks):
        recording.add(f"main part{index % 10} rare{index}{'x' * padding}", 1 + index % 3)
    result = pmcprof.run("push", store.url, recording.save(pmcprof))
    sent, local = store.profiles[0].stacks, pmcprof.stacks()
    assert sent.total == local.total and sent.weights["app", "main", "hot"] == 5000 * MS
    assert sent.share("main", "part7") == local.share("main", "part7")
    assert 0 < sent.share("[pruned]") < 50
    assert f"{sent.share('[pruned]'):.1f}% ends in [pruned]" in result.stderr


def test_a_stack_too_deep_for_the_store_shows_its_cut(pmcprof, store):
    deep = Recording().add("a " * 1500 + "leaf", 200).save(pmcprof)
    result = pmcprof.run("push", store.url, deep)
    assert list(store.profiles[0].stacks.weights) == [("app", "[truncated]", *"a" * 998, "leaf")]
    assert re.search(r"so 100(\.0)?% is cut to 1000 frames", result.stderr)


def test_hostile_names_stay_text(pmcprof, store):
    pmcprof.run("push", store.url, hostile.recording().save(pmcprof))
    assert store.profiles[0].stacks.total == pmcprof.stacks().total


@pytest.mark.parametrize("label", ["region", "=eu", "a-b=c", "1st=x", "a=", "a=b,c", "a={",
                                   "a=b\nc", "__name__=x", "process=x", "service_name=a b",
                                   "twice=2"])
def test_a_label_that_the_store_would_misread(pmcprof, store, small, label):
    pmcprof.run("push", "--label", "twice=1", "--label", label, store.url, small, status=2)
    assert not store.requests


@pytest.mark.parametrize("ending", ["/", "/ingest", "/pyroscope"])
def test_ways_to_write_the_url(pmcprof, store, small, ending):
    pmcprof.run("push", "--label", "service_name=shop/api", store.url + ending, small)
    assert store.profiles[0].labels == {"service_name": "shop/api"}


def test_credentials_reach_the_store_and_no_message(pmcprof, store, small, work, monkeypatch):
    basic = "Basic " + base64.b64encode(f"me:{SECRET}".encode()).decode()
    (work / "login").write_text(f"me:{SECRET}\r\n")
    with_password = store.url.replace("//", f"//me:{SECRET}@")
    for variable, authorization, arguments in [
            (SECRET, f"Bearer {SECRET}", [store.url]),
            ("", basic, ["--credentials", "login", "--tenant", "team-7", store.url]),
            ("", basic, [with_password])]:
        monkeypatch.setenv(CREDENTIALS, variable)
        store.authorization, store.answer = authorization, lambda request: None
        said = pmcprof.run("push", *arguments, small).stderr
        store.answer = lambda request: (400, f"bad: {request.headers['Authorization']}")
        said += pmcprof.run("push", *arguments, small, status=1).stderr
        store.authorization = "another"
        said += pmcprof.run("push", *arguments, small, status=1).stderr
        assert "denies access" in said and SECRET not in said and basic not in said
    assert len(store.profiles) == 3 and len(store.requests) == 9
    assert store.requests[3][1]["X-Scope-OrgID"] == "team-7"


def test_tls(pmcprof, store, small, work, monkeypatch):
    subprocess.run([need("openssl"), "req", "-x509", "-newkey", "ec", "-pkeyopt",
                    "ec_paramgen_curve:prime256v1", "-nodes", "-subj", "/CN=store", "-addext",
                    "subjectAltName=IP:127.0.0.1", "-keyout", "key", "-out", "certificate"],
                   cwd=work, check=True, capture_output=True)
    (work / "both").write_text((work / "key").read_text() + (work / "certificate").read_text())
    with Store(work / "both") as secure:
        assert "$SSL_CERT_FILE" in pmcprof.run("push", secure.url, small, status=1).stderr
        assert not secure.requests
        monkeypatch.setenv("SSL_CERT_FILE", str(work / "certificate"))
        pmcprof.run("push", secure.url, small)
        assert len(secure.profiles) == 1


def test_a_redirect_is_not_followed(pmcprof, store, small):
    store.answer = lambda request: (307, "", {"Location": f"{store.url}/pyroscope/ingest"})
    assert "check the URL" in pmcprof.run("push", store.url, small, status=1).stderr
    assert len(store.requests) == 1


def test_a_busy_store_is_given_the_time_that_it_asks_for(pmcprof, store, small):
    answers = [(429, "slow down", {"Retry-After": 2})]
    store.answer = lambda request: answers and answers.pop()
    pmcprof.run("push", store.url, small)
    assert len(store.profiles) == 1 and store.requests[1][0] - store.requests[0][0] >= 2


def test_one_bad_file_does_not_stop_the_others(pmcprof, store, small):
    too_old = ROOT / "tests" / "recordings" / "v1-x86-64.pmcprof"
    store.answer = lambda request: len(store.requests) == 1 and (422, "outside of the window")
    result = pmcprof.run("push", store.url, too_old, "absent", small, status=1)
    assert "outside of the window" in result.stderr and "absent" in result.stderr
    assert store.profiles[-1].stacks.total == 200 * MS


@pytest.fixture
def rotating(pmcprof, store, build):
    """Starts a recorder that rotates and pushes, and stops it at the end of a `with`."""
    @contextlib.contextmanager
    def start(*options, url=store.url):
        with pmcprof.start("record", "-e", "cpu-clock:u", "--no-inline", "-o", "app", "--push", url,
                           "--switch-output", "200ms", *options, build("split.c"), 1000000,
                           start_new_session=True) as recorder:
            try:
                yield recorder
            finally:
                os.killpg(recorder.pid, signal.SIGINT)
                recorder.said = recorder.stderr.read()
    return start


def files(work):
    return sorted(path.name for path in work.glob("app.*"))


def assert_each_file_arrived_once(pmcprof, store, names):
    totals = [pmcprof.json("-i", name)["events"][0]["total"] for name in names]
    assert [profile.stacks.total for profile in store.profiles] == list(filter(None, totals))
    times = [profile.time for profile in store.profiles]
    assert times == sorted(set(times))


def test_record_pushes_each_file_and_the_last_after_ctrl_c(pmcprof, store, rotating, work):
    with rotating("--label", "tier=web") as recorder:
        wait_until(lambda: len(store.profiles) >= 3)
    assert_each_file_arrived_once(pmcprof, store, files(work))
    assert f"pushed {len(store.profiles)} profiles" in recorder.said
    assert store.profiles[0].labels == {"service_name": "split", "tier": "web",
                                        "host": socket.gethostname()}


def test_files_wait_through_an_outage_and_a_restart(pmcprof, store, rotating, work):
    store.answer = lambda request: store.profiles and (503, "down")
    with rotating() as first:
        wait_until(lambda: len(store.requests) >= 4)
    assert first.said.count("busy or down") == 1 and "still waiting" in first.said
    tries = [moment for moment, _ in store.requests]
    assert tries[2] - tries[1] >= 0.5 and tries[3] - tries[2] >= 1
    earlier = len(store.requests)
    with rotating() as second:
        wait_until(lambda: len(store.requests) > earlier)
        store.answer = lambda request: None
        wait_until(lambda: len(store.profiles) > 3)
    assert "still waiting" not in second.said
    assert_each_file_arrived_once(pmcprof, store, files(work))


def test_a_store_that_hangs_delays_no_rotation(pmcprof, store, rotating, work):
    store.is_responsive.clear()
    with rotating():
        wait_until(lambda: store.requests and len(files(work)) >= 5)
        store.is_responsive.set()
    assert_each_file_arrived_once(pmcprof, store, files(work))


def test_a_final_refusal_is_reported_once_and_not_tried_again(pmcprof, store, rotating, work):
    store.answer = lambda request: (422, f"profile at {time.time()} is too old")
    with rotating() as recorder:
        wait_until(lambda: len(store.requests) >= 3)
    assert recorder.said.count("is too old") == 1
    assert f"{len(store.requests)} turned down" in recorder.said
    assert len(store.requests) <= len(files(work))


def test_a_denial_loses_no_file(pmcprof, store, rotating, work, monkeypatch):
    store.authorization = f"Bearer {SECRET}"
    with rotating() as recorder:
        wait_until(lambda: store.requests and len(files(work)) >= 3)
    assert recorder.said.count("denies access") == len(store.requests) == 1
    monkeypatch.setenv(CREDENTIALS, SECRET)
    with rotating():
        wait_until(lambda: len(store.profiles) > 3)
    assert_each_file_arrived_once(pmcprof, store, files(work))


def test_files_that_retention_takes_first_are_counted(rotating, work):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}"
        with rotating("--switch-max-files", 2, url=url) as recorder:
            while "deleted before the store took it" not in (line := recorder.stderr.readline()):
                assert line
    assert "deleted while they waited" in recorder.said and len(files(work)) == 2


def test_what_was_recorded_without_push_stays_here(pmcprof, store, rotating, work, build):
    pmcprof.record("--switch-output", "1h", "-o", "app", build("split.c"), 20)
    with rotating():
        wait_until(lambda: store.profiles)
    assert_each_file_arrived_once(pmcprof, store, files(work)[1:])


def test_one_recording_with_credentials_that_the_command_never_sees(pmcprof, store, build, work,
                                                                    monkeypatch):
    store.authorization = f"Bearer {SECRET}"
    monkeypatch.setenv(CREDENTIALS, SECRET)
    result = pmcprof.record("--push", store.url, "sh", "-c", f"env; {build('split.c')} 50; exit 3",
                            status=3)
    assert_each_file_arrived_once(pmcprof, store, ["pmcprof.data"])
    assert SECRET not in result.stdout + result.stderr + str(pmcprof.json())


def test_the_bookmark_is_not_written_through_a_link(pmcprof, store, work):
    (work / "precious").write_text("")
    (work / "app-pushed").symlink_to("precious")
    pmcprof.record("--push", store.url, "--switch-output", "1h", "-o", "app", "true", status=125)
    assert (work / "precious").read_text() == ""


@pytest.mark.parametrize("options, message", [
    ("--push ftp://127.0.0.1", "URL is not valid"),
    ("--push URL --credentials absent", "cannot read the credentials"),
    ("--push URL --last 5s", "--last"),
    ("--push URL -o -", "-o"),
    ("--label a=b", "add --push"),
])
def test_options_that_cannot_work_fail_before_the_command_runs(pmcprof, store, work, options,
                                                               message):
    result = pmcprof.record(*options.replace("URL", store.url).split(), "touch", "ran", status=125)
    assert message in result.stderr and not list(work.iterdir())


@pytest.mark.parametrize("path", [".", "out.*"])
def test_push_is_not_told_to_use_an_option_that_it_lacks(pmcprof, store, path):
    said = pmcprof.run("push", store.url, path, status=1).stderr
    assert "name each recording" in said and " -i" not in said and not store.requests
