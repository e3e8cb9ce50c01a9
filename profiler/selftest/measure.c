#include "profiler/selftest/measure.h"

#include <link.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "profiler/capture/capture.h"
#include "profiler/count/counting.h"
#include "profiler/selftest/workloads.h"

#define LONGEST_CALL 8 /* bytes of a call instruction */

int measure_counts(const char *events, void (*work)(const void *context), const void *context,
                   struct measured_count *counts, struct error *error)
{
    int32_t tid = (int32_t)syscall(SYS_gettid);
    struct scope scope = {.tids = &tid, .tid_count = 1};
    struct event_list list = {0};
    struct counts read = {0};
    int result = event_list_parse(&list, events, error);
    struct counting counting = counting_of(&list, (struct counting_split){0});

    cpus_online(&scope.cpus);
    if (!result)
        result = counting_open(&counting, &scope, error);
    if (!result)
        result = counting_start(&counting, error);
    if (!result) {
        work(context);
        result = counting_stop(&counting, error);
    }
    if (!result)
        result = counting_read(&counting, &read, error);
    for (size_t i = 0; !result && i < read.rows.count; i++) {
        counting_judge(&counting, &read.rows.items[i], &counts[i].verdict);
        counts[i].reading = read.rows.items[i].reading;
        if (!counts[i].verdict.has_value)
            result = error_set(error, ENOENT, "%s: %s", counting.events.events.items[i].name,
                               counts[i].verdict.reason.message);
    }
    vec_free(&read.rows);
    counting_free(&counting);
    return result;
}

/* The program may be stripped, so callers are recognised by their addresses and not by name. */
struct split_sink {
    struct sink sink;
    const struct catalog *catalog;
    struct split_branches branches;
    uintptr_t load_bias;
    struct measured_split *splits;
};

static bool is_call_before(const struct split_sink *sink, uint32_t node, uintptr_t return_address)
{
    const struct catalog *catalog = sink->catalog;

    return node != NO_ID &&
           return_address - sink->load_bias -
                   catalog->locations.items[catalog->stacks.items[node].location].address <=
               LONGEST_CALL;
}

static bool is_in_branch(const struct split_sink *sink, uint32_t leaf,
                         const struct split_branch *branch)
{
    const struct stack_node *nodes = sink->catalog->stacks.items;

    for (uint32_t node = nodes[leaf].parent; node != NO_ID; node = nodes[node].parent)
        if (is_call_before(sink, node, branch->returns[0]) &&
            is_call_before(sink, nodes[node].parent, branch->returns[1]))
            return true;
    return false;
}

static int add_sample(struct sink *self, const struct sample *sample, struct error *error)
{
    const struct split_sink *sink = (const struct split_sink *)self;
    struct measured_split *split = &sink->splits[sample->event];
    double weight = (double)sample->period;

    (void)error;
    split->samples++;
    split->total += weight;
    split->heavy += is_in_branch(sink, sample->stack, &sink->branches.heavy) ? weight : 0;
    split->light += is_in_branch(sink, sample->stack, &sink->branches.light) ? weight : 0;
    return 0;
}

/* The program itself comes first. */
static int note_load_bias(struct dl_phdr_info *info, size_t size, void *bias)
{
    (void)size;
    *(uintptr_t *)bias = info->dlpi_addr;
    return 1;
}

static int sample_child(struct capture *capture, int channel, struct split_sink *sink,
                        struct error *error)
{
    struct catalog *catalog = capture_new_catalog(capture);
    int result = catalog ? 0 : error_no_memory(error);

    sink->catalog = catalog;
    if (!result)
        result = capture_start(capture, catalog, &sink->sink, error);
    if (!result) {
        send(channel, "", 1, MSG_NOSIGNAL);
        while ((result = capture_step(capture, error)) > 0)
            if (recv(channel, &(char){0}, 1, MSG_DONTWAIT) == 1)
                capture_stop(capture);
    }
    if (!result)
        result = capture_finish(capture, false, NULL, error);
    for (size_t i = 0; !result && i < catalog->events.count; i++) {
        double scale = event_scale(&catalog->events.items[i]);

        sink->splits[i].total *= scale;
        sink->splits[i].heavy *= scale;
        sink->splits[i].light *= scale;
    }
    capture_free(capture);
    catalog_free(catalog);
    return result;
}

static int record_child(const char *events, int32_t child, int channel, struct split_sink *sink,
                        struct error *error)
{
    struct capture_options options = {.sampling = {.event_lists = &events, .event_list_count = 1}};
    struct target_spec spec = {0};
    struct target *target = NULL;
    struct capture *capture;
    int result =
        vec_push(&spec.pids, child) ? error_no_memory(error) : target_open(&spec, &target, error);

    if (!result)
        result = capture_open(&options, target, &capture, error);
    if (!result)
        result = sample_child(capture, channel, sink, error);
    target_free(target);
    target_spec_free(&spec);
    return result;
}

/* It works when told, says when it is done, and exits only once that can no longer be sampled. */
_Noreturn static void run_child(int channel, uint32_t rounds)
{
    struct split_branches branches;
    char byte;

    while (TEMP_FAILURE_RETRY(read(channel, &byte, 1)) == 1) {
        workload_split(rounds, &branches);
        send(channel, "", 1, MSG_NOSIGNAL);
    }
    _exit(0);
}

int measure_split(const char *events, uint32_t rounds, struct measured_split *splits,
                  struct error *error)
{
    struct split_sink sink = {.sink.add_sample = add_sample, .splits = splits};
    int ends[2];

    memset(splits, 0, MEASURED_EVENTS_MAX * sizeof(*splits));
    workload_split(0, &sink.branches);
    dl_iterate_phdr(note_load_bias, &sink.load_bias);
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
        return error_set(error, EMFILE,
                         "cannot start the workload: out of descriptors; check 'ulimit -n'");

    pid_t child = fork();
    if (child == 0) {
        close(ends[0]);
        run_child(ends[1], rounds);
    }
    close(ends[1]);

    int result = child < 0
                     ? error_set(error, EAGAIN,
                                 "cannot start the workload; check 'ulimit -u' and free memory")
                     : record_child(events, child, ends[0], &sink, error);
    close(ends[0]);
    if (child > 0)
        TEMP_FAILURE_RETRY(waitpid(child, NULL, 0));
    return result;
}
