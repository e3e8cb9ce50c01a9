"""Cgroups and users, in an emulated machine where both are ours to make.

Its clock is the host's, which may be busy, so these tests ask who was sampled and not how much.
"""

import re

import pytest

from guest import counters, in_guest
from harness import Stacks

CONTAINER = "4f1c9a7be2d0" + "5" * 52

# `inside CGROUP COMMAND` becomes the command, in a new cgroup. `yes` runs outside them all.
# Linux 6.1 lets perf events follow a new cgroup only once some controller has been enabled, as
# systemd does at boot.
WITHOUT_CONTROLLERS = """
    cgroups=$(mktemp -d) && chmod 755 $cgroups && mount -t cgroup2 none $cgroups
    inside() {
        mkdir -p $cgroups/$1 && echo 0 >$cgroups/$1/cgroup.procs && shift && exec "$@"
    }
    await() { until pidof $1 >/dev/null; do usleep 10000; done; }
    yes >/dev/null & outsider=$!
"""
SET_UP = WITHOUT_CONTROLLERS + """
    echo +pids >$cgroups/cgroup.subtree_control
"""
NOT_FOLLOWED = "processes that join the cgroup later are left out"
RECORD = "pmcprof record -e cpu-clock -F 199 --no-inline"
FOLDED = "pmcprof report --format folded"


def threads(job, name):
    return {stack[0] for stack in Stacks(job.text(name)).weights}


# The jobs of a machine share its cgroups, so this one comes before any that enables a controller.
@in_guest("two-cpus", WITHOUT_CONTROLLERS + f"""
    kill $outsider
    inside bare split 1000000 & worker=$!
    await split
    {RECORD} -G bare --duration 0.3 2>attached.log && pmcprof report --format json >attached
    {RECORD} -G bare --sampler timer --duration 0.1 2>timers.log
    mkdir $cgroups/vacant
    attempt vacant {RECORD} -G vacant
    sh -c "$(sed -n "s/.*run '\\(.*\\)sudo \\(.*\\)'/\\1\\2/p" vacant.err)"
    {RECORD} -G bare --duration 0.3 2>followed.log
    {RECORD} -G bare --sampler timer --duration 0.1 2>>timers.log
    kill $worker
    set_paranoid 2
    chmod 777 .
    (inside own su -p nobody -s /bin/sh -c "exec $(which md5sum) /dev/zero") & worker=$!
    await md5sum
    as_nobody {RECORD} -G own --duration 0.1 -o own 2>nobody.log
    kill $worker
""")
def test_a_cgroup_that_is_not_followed_is_owned_up_to_and_the_remedy_works(job):
    for text in job.text("attached.log"), " ".join(job.json("attached")["warnings"]):
        assert NOT_FOLLOWED in text and "lacks the perf_event controller" in text
    assert "has no process yet" in job.text("vacant.err")
    assert re.search(f"{NOT_FOLLOWED}.*with sudo", job.text("nobody.log"))
    assert NOT_FOLLOWED not in job.text("followed.log")
    assert len(re.findall(f"{NOT_FOLLOWED}.*timers cannot follow", job.text("timers.log"))) == 2


@pytest.mark.statistical
@in_guest("two-cpus", SET_UP + f"""
    inside system.slice/shop.service/workers split 1000000 & worker=$!
    inside system.slice/docker-{CONTAINER}.scope md5sum /dev/zero & contained=$!
    await split; await md5sum
    {RECORD} -G shop.service --duration 0.5 && {FOLDED} >by-name
    {RECORD} -G /system.slice --duration 0.5 && {FOLDED} >by-path
    {RECORD} -G {CONTAINER[:12]} --duration 0.5 && {FOLDED} >by-id
    {RECORD} -G shop --sampler timer --duration 1 && {FOLDED} >by-timers
    pmcprof stat --json -o counts -e cpu-clock -G $cgroups/system.slice/shop.service --duration 0.6
    mkdir $cgroups/workers
    attempt absent {RECORD} -G system.slice/workers
    mkdir $cgroups/system.slice/twin $cgroups/workers/twin
    attempt twins {RECORD} -G twin
    kill $outsider $worker $contained
""")
def test_a_cgroup_holds_its_processes_and_no_others(job):
    assert threads(job, "by-name") == threads(job, "by-timers") == {"split"}
    assert Stacks(job.text("by-name")).share("main", "first", "heavy") > 0
    assert threads(job, "by-path") == {"split", "md5sum"}
    assert threads(job, "by-id") == {"md5sum"}
    assert 0 < counters(job, "counts")["cpu-clock"]["value"] <= 1.05 * job.json("counts")["elapsed"]
    assert "there is no cgroup" in job.text("absent.err")
    assert "several cgroups are called twin" in job.text("twins.err")


@pytest.mark.statistical
@in_guest("two-cpus", SET_UP + f"""
    mkdir $cgroups/batch
    {RECORD} --off-cpu -G batch -- sh -c 'echo >started; exec sleep 60' & recorder=$!
    until [ -e started ] || ! kill -0 $recorder; do usleep 10000; done
    (inside batch sh -c 'split 200; usleep 300000; split 1')
    rmdir $cgroups/batch
    wait $recorder
    kill $outsider
    {FOLDED} -e cpu-clock >running
    {FOLDED} -e off-cpu --comm usleep >waiting
    pmcprof report --format json >json
""")
def test_a_cgroup_is_followed_from_empty_until_it_is_removed(job):
    assert "yes" not in threads(job, "running")
    assert job.json("json")["recording"]["duration"] < 59
    assert Stacks(job.text("running")).share("main", "first", "heavy") > 0
    assert Stacks(job.text("waiting")).total > 0.29e9


@in_guest("two-cpus", SET_UP + f"""
    set_paranoid 2
    chmod 777 .
    (inside mixed su -p nobody -s /bin/sh -c "exec $(which split) 1000000") & worker=$!
    inside mixed md5sum /dev/zero & foreign=$!
    await split; await md5sum
    as_nobody {RECORD} -G mixed --duration 0.5 -o own 2>log && {FOLDED} -i own >in-cgroup
    {RECORD} -u nobody --duration 0.5 && {FOLDED} >of-nobody
    {RECORD} -u root --duration 0.5 && {FOLDED} >of-root
    kill $outsider $worker $foreign
""")
def test_users_and_an_ordinary_users_part_of_a_cgroup(job):
    assert threads(job, "in-cgroup") == threads(job, "of-nobody") == {"split"}
    assert re.search(r"may not observe are left out \(1 of them\)", job.text("log"))
    assert {"yes", "md5sum"} <= threads(job, "of-root")
    assert not {"split", "pmcprof"} & threads(job, "of-root")
