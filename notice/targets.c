#include "notice/targets.h"

const struct notice_kind notice_processes_gone = {
    .wording = "going on without process {detail}, which has exited or never ran",
};

const struct notice_kind notice_processes_refused = {
    .wording = "processes that you may not observe are left out ({0} of them); run pmcprof with "
               "sudo to include them",
};

const struct notice_kind notice_subprocesses_left_out = {
    .wording = "child processes that are already running are left out ({0} of them); "
               "--subprocesses includes them",
};

const struct notice_kind notice_cgroup_not_followed = {
    .wording = "processes that join the cgroup later are left out: only those that it had at the "
               "start and those that they start are measured, until they exit, even if they leave "
               "it. That is because {detail}",
};

const struct notice_kind notice_latecomers_left_out = {
    .wording = "matching processes that began later may be left out ({0} of them), since only "
               "those that an attached process starts are followed; as root, {detail} all",
};
