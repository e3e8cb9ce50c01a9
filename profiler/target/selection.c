#include "profiler/target/selection.h"

#include <fcntl.h>
#include <pwd.h>
#include <unistd.h>

#include "internal/buffer.h"
#include "notice/targets.h"
#include "os/cgroup.h"
#include "os/status.h"
#include "profiler/perf/diagnosis.h"
#include "profiler/target/target_text.h"

static bool is_running(int32_t pid, struct task_status *status)
{
    int result = task_status_read(pid, status);

    if (result)
        return result != -ENOENT && result != -ESRCH;
    /* A process outlives its main thread. */
    return (status->state != 'Z' && status->state != 'X') || status->threads > 1;
}

static bool is_listed(const number_list *pids, int32_t pid)
{
    vec_for_each(listed, pids)
        if (*listed == pid)
            return true;
    return false;
}

/* A list from pidof or pgrep may be stale by now, which is no reason to leave the rest alone. */
static int take_given(struct selection *selection, const struct target_spec *spec,
                      struct error *error)
{
    struct buffer gone = {0};
    int result = 0;

    vec_for_each(pid, &spec->pids) {
        struct task_status status;

        if (result || is_listed(&selection->pids, *pid))
            continue;
        if (!is_running(*pid, &status))
            buffer_printf(&gone, "%s%d", gone.size ? ", " : "", *pid);
        else if (status.pid && status.pid != *pid)
            result = error_set(error, EINVAL, "%d is a thread of process %d; use -t %d, or -p %d",
                               *pid, status.pid, *pid, status.pid);
        else if (vec_push(&selection->pids, *pid))
            result = error_no_memory(error);
    }
    if (result == 0 &&
        (gone.failed ||
         (gone.size && notices_add(&selection->notices,
                                   NOTICE(notice_processes_gone, .detail = buffer_text(&gone))))))
        result = error_no_memory(error);
    buffer_free(&gone);
    return result;
}

/* A static program cannot load the C library's other sources of users, so it reads the file. */
static bool find_user_by_name(const char *name, uint32_t *user)
{
#if PMCPROF_STATIC
    FILE *file = fopen("/etc/passwd", "re");
    struct passwd *entry = NULL;

    while (file && (entry = fgetpwent(file)) && strcmp(entry->pw_name, name) != 0)
        continue;
    if (file)
        fclose(file);
#else
    struct passwd *entry = getpwnam(name);
#endif
    if (entry)
        *user = entry->pw_uid;
    return entry;
}

static int find_user(const char *name, uint32_t *user, struct error *error)
{
    char *end;
    unsigned long long number = strtoull(name, &end, 10);

    if (find_user_by_name(name, user))
        return 0;
    if (end == name || *end || number >= UINT32_MAX)
        return error_set(error, ENOENT,
                         "there is no user '%s'; give a name or a number from 'ps "
                         "-eo user,uid,comm'",
                         name);
    *user = (uint32_t)number;
    return 0;
}

/* The kernel can follow a cgroup itself, for those who may watch whole CPUs. */
static bool kernel_follows_cgroup(int fd, const struct scope *scope, struct error *obstacle)
{
    struct open_request trial = {attr_dummy(), TASKS_OF_CGROUP(fd), cpus_next(&scope->cpus, -1),
                                 -1};
    char root[PATH_MAX];
    int result = try_request(&trial);

    if (is_denial(result))
        error_describe(obstacle, "following a cgroup takes a privilege; run pmcprof with sudo, or "
                                 "set kernel.perf_event_paranoid=0");
    /* Linux 6.1 gives new cgroups that controller only once some other one has been enabled. */
    else if (result == -ENOENT && cgroup_find_root(root))
        error_describe(obstacle,
                       "the cgroup lacks the perf_event controller, which comes with any other; "
                       "run 'echo +pids | sudo tee %s/cgroup.subtree_control'",
                       root);
    else if (result)
        error_describe(
            obstacle,
            "this kernel's perf events cannot follow a cgroup (%s); -a sees every process",
            strerror(-result));
    return result == 0;
}

static int open_cgroup(struct selection *selection, const struct target_spec *spec,
                       struct scope *scope, struct error *error)
{
    int result = cgroup_find(spec->cgroup, selection->cgroup, error);

    if (result)
        return result;

    int fd = open(selection->cgroup, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0)
        return error_set(error, EACCES, "cannot open the cgroup %s: %s; run pmcprof with sudo",
                         selection->cgroup, strerror(errno));
    selection->cgroup_fd = fd;
    selection->query.cgroup = selection->cgroup;

    struct error *obstacle = &selection->cgroup_obstacle;
    if (spec->by_timers)
        error_describe(obstacle, "timers cannot follow a cgroup; perf events do, as root");
    else
        scope->whole_cpus = kernel_follows_cgroup(fd, scope, obstacle);
    scope->cgroup_fd = scope->whole_cpus ? fd : 0;
    if (!scope->whole_cpus && notices_add(&selection->notices, NOTICE(notice_cgroup_not_followed,
                                                                      .detail = obstacle->message)))
        return error_no_memory(error);
    return 0;
}

static int explain_emptiness(const struct selection *selection, const struct target_spec *spec,
                             size_t refused, struct error *error)
{
    struct buffer asked = {0};

    if (!target_spec_searches(spec))
        return diagnose_open(&(struct open_request){.tid = spec->pids.items[0]}, -ESRCH, error);
    target_spec_describe_processes(spec, &asked);
    if (refused)
        error_describe(error,
                       "%s finds only processes that you may not observe (%zu); run pmcprof as "
                       "their user, or with sudo",
                       buffer_text(&asked), refused);
    else if (spec->cgroup)
        error_describe(error, "%s has no process yet, and later ones would be left out, because %s",
                       buffer_text(&asked), selection->cgroup_obstacle.message);
    else
        error_describe(error, "%s finds no running process; 'ps -eo pid,user,comm' lists them",
                       buffer_text(&asked));
    buffer_free(&asked);
    return refused ? -EACCES : -ESRCH;
}

static int search(struct selection *selection, const struct target_spec *spec,
                  const struct scope *scope, struct error *error)
{
    struct passed_over passed = {0};
    bool must_search = target_spec_searches(spec) || spec->with_subprocesses;

    if (procfs_is_foreign() && must_search)
        return error_set(error, ESRCH,
                         "/proc belongs to another pid namespace, so processes cannot be found; "
                         "mount this one's, or give each with -p");
    if (!procfs_is_foreign() && process_query_run(&selection->query, &selection->pids, &passed))
        return error_no_memory(error);
    if (scope->whole_cpus)
        return 0;
    if (!selection->pids.count && !spec->tids.count)
        return explain_emptiness(selection, spec, passed.refused, error);
    if ((passed.descendants &&
         notices_add(&selection->notices,
                     NOTICE(notice_subprocesses_left_out, .figures = {passed.descendants}))) ||
        (passed.refused && notices_add(&selection->notices, NOTICE(notice_processes_refused,
                                                                   .figures = {passed.refused}))))
        return error_no_memory(error);
    return 0;
}

int selection_make(struct selection *selection, const struct target_spec *spec, struct scope *scope,
                   struct error *error)
{
    struct process_query *query = &selection->query;

    if (!spec->pids.count && !target_spec_searches(spec))
        return 0;
    *query = (struct process_query){
        .names = spec->names.items,
        .name_count = spec->names.count,
        .has_user = spec->user,
        .with_descendants = spec->with_subprocesses,
        .observer = getpid(),
    };

    int result = take_given(selection, spec, error);
    if (result == 0 && spec->user)
        result = find_user(spec->user, &query->user, error);
    if (result == 0 && spec->cgroup)
        result = open_cgroup(selection, spec, scope, error);
    if (result == 0)
        result = search(selection, spec, scope, error);
    scope->pids = selection->pids.items;
    scope->pid_count = selection->pids.count;
    scope->query = process_query_has_conditions(query) || query->with_descendants ? query : NULL;
    scope->notices = &selection->notices;
    return result;
}

bool selection_cgroup_is_gone(const struct selection *selection)
{
    return selection->cgroup_fd && faccessat(selection->cgroup_fd, "cgroup.procs", F_OK, 0) &&
           errno == ENOENT;
}

void selection_free(struct selection *selection)
{
    if (selection->cgroup_fd)
        close(selection->cgroup_fd);
    vec_free(&selection->pids);
    notices_free(&selection->notices);
}
