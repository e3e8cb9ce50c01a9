#include "symbolize/jit/map_follower.h"

#include <unistd.h>

#include "internal/hash.h"
#include "notice/modules.h"

#define MAX_MAP_BYTES (256 << 20)
#define TAIL_BYTES 64
/* A file's date may be a clock tick early. */
#define DATE_SLACK (10 * NS_PER_MS)

static uint64_t hash_tail(int fd, uint64_t end)
{
    uint8_t tail[TAIL_BYTES];
    size_t size = end < sizeof(tail) ? (size_t)end : sizeof(tail);
    ssize_t got = pread(fd, tail, size, (off_t)(end - size));

    return hash_bytes(tail, got > 0 ? (size_t)got : 0);
}

static uint64_t date_of(const struct stat *status)
{
    return timespec_ns(status->st_mtim) - file_time_of(0);
}

static void read_new_lines(struct map_follower *follower, int fd, const struct stat *status,
                           int32_t pid, struct module_log *log)
{
    struct map_position *at = &follower->position;
    uint64_t size = (uint64_t)status->st_size;
    uint64_t written_at = date_of(status);
    uint8_t piece[16384];

    if (at->consumed && (hash_tail(fd, at->consumed) != at->tail_hash ||
                         (size == at->consumed && written_at > at->written_at + DATE_SLACK)))
        at->consumed = follower->map.line.size = 0;
    while (at->consumed < size) {
        uint64_t left = size - at->consumed;

        if (at->consumed >= MAX_MAP_BYTES || follower->map.names.closed_bytes >= MAX_MAP_BYTES) {
            log_notice(log,
                       NOTICE(notice_jit_map_too_large, .figures = {MAX_MAP_BYTES >> 20, pid}));
            break;
        }
        ssize_t got = pread(fd, piece, left < sizeof(piece) ? (size_t)left : sizeof(piece),
                            (off_t)at->consumed);
        if (got <= 0 ||
            !log_check(log, jit_map_feed(&follower->map, piece, (size_t)got, written_at)))
            break;
        at->consumed += (uint64_t)got;
    }
    at->tail_hash = hash_tail(fd, at->consumed);
    at->written_at = written_at;
}

struct map_position map_follower_position_at(const struct map_follower *follower, uint64_t time)
{
    return follower->position.written_at < time ? follower->position : follower->settled;
}

void map_follower_poll(struct map_follower *follower, const struct jit_process *process,
                       uint64_t until, struct module_log *log)
{
    struct stat status;
    int fd = jit_process_open_map(process, &status);

    follower->settled = map_follower_position_at(follower, process->locator->now);
    follower->failure = fd < 0 ? fd : 0;
    if (fd < 0)
        return;
    if (date_of(&status) <= until)
        read_new_lines(follower, fd, &status, process->inner_pid, log);
    close(fd);
}
