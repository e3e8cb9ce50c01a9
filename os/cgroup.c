#include "os/cgroup.h"

#include <fts.h>
#include <mntent.h>
#include <sys/stat.h>
#include <unistd.h>

#include "os/procfs.h"

#define SHORT_CONTAINER_ID 12

/* Perf events follow version 2, unless their controller is mounted in version 1. */
bool cgroup_find_root(char root[PATH_MAX])
{
    FILE *mounts = procfs_open("/proc/self/mounts");
    struct mntent mount;
    char text[2 * PATH_MAX];

    root[0] = 0;
    while (mounts && getmntent_r(mounts, &mount, text, sizeof(text))) {
        bool is_version_1 =
            strcmp(mount.mnt_type, "cgroup") == 0 && hasmntopt(&mount, "perf_event");

        if (is_version_1 || (!root[0] && strcmp(mount.mnt_type, "cgroup2") == 0))
            snprintf(root, PATH_MAX, "%s", mount.mnt_dir);
        if (is_version_1)
            break;
    }
    if (mounts)
        fclose(mounts);
    return root[0];
}

/* Visits a cgroup and all below it, until a visit fails. */
static int walk(const char *path, int (*visit)(const FTSENT *cgroup, void *context), void *context)
{
    FTS *tree = fts_open((char *[]){(char *)path, NULL},
                         FTS_COMFOLLOW | FTS_PHYSICAL | FTS_NOCHDIR | FTS_NOSTAT | FTS_XDEV, NULL);
    int result = tree ? 0 : -ENOMEM;

    for (FTSENT *entry; result == 0 && (entry = fts_read(tree));)
        if (entry->fts_info == FTS_D)
            result = visit(entry, context);
    if (tree)
        fts_close(tree);
    return result;
}

struct cgroup_search {
    const char *name;
    char *found;
    struct error *error;
};

/* Runtimes name a container's cgroup ID, or RUNTIME-ID.scope. Podman's monitor has one too. */
static bool is_container(const char *cgroup, const char *id)
{
    const char *dash = strrchr(cgroup, '-');
    size_t length = strlen(id);

    return length >= SHORT_CONTAINER_ID && strspn(id, "0123456789abcdef") == length &&
           strncmp(dash ? dash + 1 : cgroup, id, length) == 0 && !strstr(cgroup, "conmon");
}

static int match_name(const FTSENT *cgroup, void *context)
{
    struct cgroup_search *search = context;
    const char *name = cgroup->fts_name;
    size_t length = strlen(search->name);
    bool is_named = strncmp(name, search->name, length) == 0 &&
                    (!name[length] || strcmp(name + length, ".service") == 0);

    if (!is_named && !is_container(name, search->name))
        return 0;
    if (search->found[0])
        return error_set(search->error, EINVAL,
                         "several cgroups are called %s; give one's path, such as %s or %s",
                         search->name, search->found, cgroup->fts_path);
    snprintf(search->found, PATH_MAX, "%s", cgroup->fts_path);
    return 0;
}

static bool is_cgroup_in(const char *root, const char *path)
{
    struct stat top, status;

    return stat(root, &top) == 0 && stat(path, &status) == 0 && S_ISDIR(status.st_mode) &&
           status.st_dev == top.st_dev;
}

int cgroup_find(const char *name, char path[PATH_MAX], struct error *error)
{
    char root[PATH_MAX];

    if (!cgroup_find_root(root))
        return error_set(error, ENOENT,
                         "no cgroup file system is mounted; run 'sudo mount -t cgroup2 none "
                         "/sys/fs/cgroup', or choose processes with --name or -p");
    if ((snprintf(path, PATH_MAX, "%s/%s", root, name) < PATH_MAX && is_cgroup_in(root, path)) ||
        (snprintf(path, PATH_MAX, "%s", name) < PATH_MAX && is_cgroup_in(root, path)))
        return 0;
    path[0] = 0;

    int result = walk(root, match_name, &(struct cgroup_search){name, path, error});
    if (result == -ENOMEM)
        return error_no_memory(error);
    if (result || path[0])
        return result;
    return error_set(error, ENOENT,
                     "there is no cgroup %s in %s; /proc/PID/cgroup names a process's, and "
                     "'systemd-cgls' lists them",
                     name, root);
}

/* A process in a pid namespace that we cannot see is listed as 0. */
static int add_processes(const FTSENT *cgroup, void *pids)
{
    FILE *file = procfs_open("%s/cgroup.procs", cgroup->fts_path);
    char line[32];
    int result = 0;

    while (result == 0 && file && fgets(line, sizeof(line), file)) {
        int32_t pid = (int32_t)strtol(line, NULL, 10);

        if (pid > 0 && vec_push((number_list *)pids, pid))
            result = -ENOMEM;
    }
    if (file)
        fclose(file);
    return result;
}

int cgroup_list_processes(const char *path, number_list *pids)
{
    return walk(path, add_processes, pids);
}
