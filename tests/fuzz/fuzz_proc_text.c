/* The input is every file of /proc and /sys at once, and a cgroup's list of processes. */
#include "os/cgroup.h"
#include "os/descendants.h"
#include "os/kallsyms.h"
#include "os/kernel.h"
#include "os/maps.h"
#include "os/pmu.h"
#include "os/process_query.h"
#include "os/status.h"
#include "os/threads.h"
#include "tests/fuzz/scratch.h"

static struct cursor contents;

static int read_contents(const char *path, char *bytes, size_t size)
{
    size_t length = contents.left < size ? contents.left : size;

    (void)path;
    memcpy(bytes, contents.at, length);
    return (int)length;
}

static int list_one_entry(const char *path, struct names *names)
{
    return names_add(names, strncmp(path, "/proc", strlen("/proc")) == 0 ? "7" : "cpu");
}

static void read_task(void)
{
    struct descendants descendants;
    struct thread_stat stat;
    char field[16];

    task_status_read(7, &(struct task_status){0});
    thread_schedule_read((struct thread){7, 7}, &(struct thread_schedule){0});
    thread_call_read(7, &(struct thread_call){0});
    require(process_stat_read(7, &stat) ? !stat.state : strlen(stat.name) < COMM_SIZE);
    require(procfs_field(field, sizeof(field), "Name", "/proc/7/status") == 0 || !field[0]);
    descendants_list(7, &descendants);
    require(descendants.count >= 1 && descendants.count <= DESCENDANTS_MAX);
}

static void find_processes(void)
{
    static const char *const names[] = {"app", "a-script-with-a-long-name"};
    struct process_query query = {names, ARRAY_COUNT(names), .cgroup = scratch_directory,
                                  .with_descendants = true};
    number_list pids = {0};

    require(cgroup_list_processes(scratch_directory, &pids) == 0);
    vec_for_each(pid, &pids)
        require(*pid > 0);
    pids.count = 0;
    require(process_query_run(&query, &pids, &(struct passed_over){0}) == 0 && pids.count <= 1);
    vec_free(&pids);
}

static void read_machine(void)
{
    struct pmus pmus = {0};
    struct error error = {""};

    kernel_is_older_than(5, 9);
    kernel_panics_on_warning();
    require(kernel_max_sample_rate() > 0 && pmus_load(&pmus) == 0);
    vec_for_each(pmu, &pmus.list) {
        struct perf_event_attr attr = {0};
        struct pmu_alias alias = {0};

        require(pmu_encode(pmu, "cpu", &attr, &alias, &error) == 0 || error.message[0]);
        require(pmu_encode(pmu, "event=0x3c,edge", &attr, &alias, &error) == 0 || error.message[0]);
    }
    pmus_free(&pmus);
}

static void read_lines(FILE *file)
{
    struct kallsyms_line symbol;
    char *line = NULL;
    size_t capacity = 0;

    while (kallsyms_next(file, &symbol))
        require(strlen(symbol.name) < sizeof(symbol.text));
    rewind(file);
    for (struct maps_line mapping; getline(&line, &capacity, file) > 0;)
        require(!maps_parse(line, &mapping) || strlen(mapping.path) < strlen(line));
    free(line);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const struct procfs fake = {read_contents, list_one_entry};

    procfs = &fake;
    contents = cursor_over(data, size);

    FILE *file = fopen(scratch_write("cgroup.procs", contents), "re");
    require(file);
    read_lines(file);
    fclose(file);
    read_task();
    find_processes();
    read_machine();
    return 0;
}
