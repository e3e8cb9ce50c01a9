#include "symbolize/locate/debuginfod.h"

#include <dlfcn.h>
#include <unistd.h>

#include "notice/modules.h"

/* libdebuginfod brings curl and some thirty libraries with it, so it is loaded only on demand. */
struct client_calls {
    void *(*begin)(void);
    void (*end)(void *client);
    void (*set_progress)(void *client, int (*callback)(void *client, long done, long total));
    int (*find)(void *client, const char *build_id, int size, char **path);
};

static _Thread_local struct progress *download_progress;

static int on_progress(void *client, long done, long total)
{
    (void)client;
    return !progress_keep_going(download_progress, "downloading debug information", (uint64_t)done,
                                total > 0 ? (uint64_t)total : 0);
}

static bool load_client(struct client_calls *calls, enum download what)
{
#if PMCPROF_STATIC
    void *library = NULL;
#else
    void *library = dlopen("libdebuginfod.so.1", RTLD_NOW);
#endif

    if (!library)
        return false;
    *calls = (struct client_calls){
        .begin = dlsym(library, "debuginfod_begin"),
        .end = dlsym(library, "debuginfod_end"),
        .set_progress = dlsym(library, "debuginfod_set_progressfn"),
        .find = dlsym(library, what == DOWNLOAD_EXECUTABLE ? "debuginfod_find_executable"
                                                           : "debuginfod_find_debuginfo"),
    };
    return calls->begin && calls->end && calls->set_progress && calls->find;
}

bool debuginfod_download(const struct wanted_file *file, enum download what, const char *build_id,
                         struct progress *progress, char path[PATH_MAX])
{
    const char *servers = getenv("DEBUGINFOD_URLS");
    struct client_calls calls;
    char *cached = NULL;

    if (!file->locator->search.use_debuginfod)
        return false;
    if (!servers || !servers[0]) {
        log_notice(file->log, NOTICE(notice_debuginfod_without_server, .subject = NULL));
        return false;
    }
    void *client = load_client(&calls, what) ? calls.begin() : NULL;
    if (!client) {
        log_notice(file->log, NOTICE(notice_debuginfod_without_library, .subject = NULL));
        return false;
    }
    download_progress = progress;
    calls.set_progress(client, on_progress);
    int fd = calls.find(client, build_id, 0, &cached);
    calls.end(client);
    if (fd < 0) {
        if (fd != -ENOENT)
            log_notice(file->log, NOTICE(notice_debuginfod_failed, .detail = strerror(-fd)));
        return false;
    }
    snprintf(path, PATH_MAX, "%s", cached);
    free(cached);
    close(fd);
    return true;
}
