#include "tests/unit/event/fake_kernel.h"

#include "profiler/perf/event_check.h"
#include "profiler/perf/side_ring.h"

#define TOPDOWN_SLOTS 0x400
#define TOPDOWN_RETIRING 0x8000

struct fake_entry {
    char path[160];
    char text[512];
};

struct fake_machine fake;
static VEC(struct fake_entry) files;
static const struct perf_syscalls *real_syscalls;
static const struct procfs *real_procfs;

void fake_file(const char *text, const char *path_format, ...)
{
    struct fake_entry file;
    va_list arguments;

    va_start(arguments, path_format);
    vsnprintf(file.path, sizeof(file.path), path_format, arguments);
    va_end(arguments);
    snprintf(file.text, sizeof(file.text), "%s\n", text);
    vec_for_each(known, &files) {
        if (strcmp(known->path, file.path) == 0) {
            *known = file;
            return;
        }
    }
    assert_int_equal(vec_push(&files, file), 0);
}

void fake_remove(const char *path_prefix)
{
    vec_for_each(file, &files) {
        if (strncmp(file->path, path_prefix, strlen(path_prefix)) == 0)
            file->path[0] = 0;
    }
}

static int fake_read_file(const char *path, char *bytes, size_t size)
{
    vec_for_each(file, &files) {
        if (strcmp(file->path, path) == 0) {
            size_t length =
                strnlen(file->text, size < sizeof(file->text) ? size : sizeof(file->text));

            memcpy(bytes, file->text, length);
            return (int)length;
        }
    }
    return -ENOENT;
}

static int fake_list(const char *path, struct names *names)
{
    size_t length = strlen(path);

    vec_for_each(file, &files) {
        char name[160];

        if (strncmp(file->path, path, length) != 0 || file->path[length] != '/')
            continue;
        const char *rest = file->path + length + 1;
        snprintf(name, sizeof(name), "%.*s", (int)strcspn(rest, "/"), rest);
        if (!names_find(names, name))
            assert_int_equal(names_add(names, name), 0);
    }
    return names->list.count ? 0 : -ENOENT;
}

static bool is_hardware(const struct perf_event_attr *attr)
{
    return attr->type != PERF_TYPE_SOFTWARE && attr->type != PERF_TYPE_TRACEPOINT;
}

static int judge_hardware(const struct perf_event_attr *attr, int32_t tid, int leader)
{
    unsigned members = 1;

    if (!fake.pmu_counters ||
        (attr->type == fake.lacking_type && attr->config == fake.lacking_config))
        return -ENOENT;
    if (fake.has_ibs && attr->precise_ip && fake.ibs_needs_whole_cpus && tid != -1)
        return -EINVAL;
    if (attr->config == TOPDOWN_RETIRING &&
        (leader < 0 || fake.counters[leader].attr.config != TOPDOWN_SLOTS))
        return -EINVAL;
    if ((fake.refuses_exclude_bits || (fake.has_ibs && attr->precise_ip)) &&
        (attr->exclude_kernel || attr->exclude_user || attr->exclude_hv || attr->exclude_guest))
        return -EINVAL;
    if (attr->precise_ip && !attr->sample_period)
        return -EINVAL;
    if (attr->precise_ip > 1 || (attr->sample_period && fake.lacks_interrupt))
        return -EOPNOTSUPP;
    for (int fd = 0; leader >= 0 && fd < fake.next_fd; fd++)
        members += fake.counters[fd].is_open && is_hardware(&fake.counters[fd].attr) &&
                   (fd == leader || fake.counters[fd].leader == leader);
    return members > fake.pmu_counters ? -EINVAL : 0;
}

static int judge(const struct perf_event_attr *attr, int32_t tid, int cpu, int leader)
{
    int paranoid = fake.is_root ? -1 : fake.paranoid;
    bool wants_kernel_chain =
        (attr->sample_type & PERF_SAMPLE_CALLCHAIN) && !attr->exclude_callchain_kernel;
    struct cpus online;

    if (fake.refuses_all)
        return -fake.refuses_all;
    if (paranoid > 2)
        return -EACCES;
    if (fake.predates_format_lost && (attr->read_format & FORMAT_LOST))
        return -EINVAL;
    if ((fake.predates_switch_records && attr->context_switch) ||
        (fake.predates_clockid && attr->use_clockid) ||
        (fake.predates_inherited_reads && attr->inherit && (attr->sample_type & PERF_SAMPLE_READ)))
        return -EINVAL;
    if (paranoid > 1 && (!attr->exclude_kernel || wants_kernel_chain))
        return -EACCES;
    if (attr->freq && attr->sample_freq >
                          (uint64_t)procfs_number(0, SYSCTL_DIRECTORY "perf_event_max_sample_rate"))
        return -EINVAL;

    int result = is_hardware(attr) ? judge_hardware(attr, tid, leader) : 0;
    if (result)
        return result;
    if ((tid == -1 && paranoid > 0) || (tid > 0 && tid == fake.foreign_pid))
        return -EACCES;
    cpus_online(&online);
    if (tid == -1 && !cpus_has(&online, cpu))
        return -ENODEV;
    if (leader >= 0 && (fake.counters[leader].tid != tid || fake.counters[leader].cpu != cpu))
        return -EINVAL;
    return 0;
}

static int fake_open(const struct perf_event_attr *attr, int32_t tid, int cpu, int leader)
{
    int result = judge(attr, tid, cpu, leader);

    if (result)
        return result;
    assert_in_range(fake.next_fd, 0, FAKE_COUNTERS_MAX - 1);
    fake.counters[fake.next_fd] = (struct fake_counter){
        *attr, tid, cpu, leader, .output = -1, .is_open = true, .is_enabled = !attr->disabled};
    return fake.next_fd++;
}

static struct fake_counter *counter_at(int fd)
{
    assert_in_range(fd, 0, fake.next_fd - 1);
    assert_true(fake.counters[fd].is_open);
    return &fake.counters[fd];
}

static int fake_read(int fd, void *bytes, size_t size)
{
    const struct fake_counter *counter = counter_at(fd);
    size_t needed = 8 * (1 + (size_t)__builtin_popcountll(counter->attr.read_format));

    if (size < needed)
        return -ENOSPC;
    memcpy(bytes, &counter->reading, needed);
    return (int)needed;
}

/* A started counter counts at once, and a sampling one leaves a sample. */
static void start(struct fake_counter *counter)
{
    bool is_dead = is_hardware(&counter->attr) && fake.pmu_is_dead;
    bool is_silent = is_dead || (is_hardware(&counter->attr) && fake.interrupt_is_dead);

    counter->is_enabled = true;
    counter->reading = (struct reading){is_dead ? 0 : 1000, 5000000, 5000000, 0};
    struct perf_event_mmap_page *control =
        counter->output >= 0 ? counter_at(counter->output)->ring : counter->ring;

    if (control && counter->attr.sample_period && !is_silent) {
        struct perf_event_header header = {.type = PERF_RECORD_SAMPLE, .size = sizeof(header)};

        memcpy((char *)control + page_size() + control->data_head, &header, sizeof(header));
        control->data_head += sizeof(header);
        if (fake.rate_after_sampling)
            fake_file(fake.rate_after_sampling, SYSCTL_DIRECTORY "perf_event_max_sample_rate");
    }
}

static int fake_control(int fd, unsigned long request, uintptr_t argument)
{
    struct fake_counter *counter = counter_at(fd);

    if (request == PERF_EVENT_IOC_ID) {
        *(uint64_t *)argument = 1000 + (uint64_t)fd;
    } else if (request == PERF_EVENT_IOC_SET_OUTPUT) {
        const struct fake_counter *owner = counter_at((int)argument);

        if (!owner->ring || owner->cpu != counter->cpu ||
            owner->attr.clockid != counter->attr.clockid)
            return -EINVAL;
        /* As before Linux 6.2, where the two kinds live in separate contexts. */
        if (counter->cpu == -1 && is_hardware(&owner->attr) != is_hardware(&counter->attr))
            return -EINVAL;
        counter->output = (int)argument;
    } else if (request == PERF_EVENT_IOC_ENABLE) {
        for (int other = fd; other < fake.next_fd; other++)
            if (other == fd || fake.counters[other].leader == fd)
                start(&fake.counters[other]);
    } else {
        counter->is_enabled = false;
    }
    return 0;
}

/* Only the control page and the first data page are ever touched. */
static int fake_map(int fd, size_t size, void **base)
{
    if (size > fake.lockable_bytes - fake.locked_bytes)
        return -EPERM;
    fake.locked_bytes += size;
    if (fake.rate_after_mapping)
        fake_file(fake.rate_after_mapping, SYSCTL_DIRECTORY "perf_event_max_sample_rate");
    *base = counter_at(fd)->ring = calloc(2, page_size());
    return 0;
}

static void fake_unmap(void *base, size_t size)
{
    fake.locked_bytes -= size;
    free(base);
}

static void fake_close(int fd)
{
    counter_at(fd)->is_open = false;
}

int fake_setup(void **state)
{
    static const struct perf_syscalls fake_syscalls = {fake_open, fake_read,  fake_control,
                                                       fake_map,  fake_unmap, fake_close};
    static const struct procfs fake_procfs = {fake_read_file, fake_list};

    (void)state;
    memset(&fake, 0, sizeof(fake));
    fake.paranoid = 2;
    fake.is_root = true;
    fake.pmu_counters = 4;
    fake.lacking_type = UINT32_MAX;
    fake.lockable_bytes = SIZE_MAX;
    fake_file("2", SYSCTL_DIRECTORY "perf_event_paranoid");
    fake_file("100000", SYSCTL_DIRECTORY "perf_event_max_sample_rate");
    fake_file("CapEff:\t000001ffffffffff\nSeccomp:\t0", "/proc/self/status");
    fake_file("MemTotal:       16000000 kB", "/proc/meminfo");
    fake_file("0-1", "/sys/devices/system/cpu/online");
    fake_file("4", PMU_DIRECTORY "/cpu/type");
    real_syscalls = perf_syscalls;
    real_procfs = procfs;
    perf_syscalls = &fake_syscalls;
    procfs = &fake_procfs;
    return 0;
}

int fake_teardown(void **state)
{
    (void)state;
    perf_syscalls = real_syscalls;
    procfs = real_procfs;
    vec_free(&files);
    return fake_open_count() || fake.locked_bytes ? -1 : 0;
}

void fake_ordinary_user(int paranoid)
{
    char text[16];

    fake.is_root = false;
    fake.paranoid = paranoid;
    snprintf(text, sizeof(text), "%d", paranoid);
    fake_file(text, SYSCTL_DIRECTORY "perf_event_paranoid");
    fake_file("CapEff:\t0000000000000000\nSeccomp:\t0", "/proc/self/status");
}

void fake_no_pmu(void)
{
    fake.pmu_counters = 0;
    fake_remove(PMU_DIRECTORY "/cpu/");
}

void fake_hybrid(const char *first, const char *second)
{
    fake_remove(PMU_DIRECTORY "/cpu/");
    fake_file("0-3", "/sys/devices/system/cpu/online");
    fake_file(strcmp(first, "cpu_core") == 0 ? "4" : "8", PMU_DIRECTORY "/%s/type", first);
    fake_file("0-1", PMU_DIRECTORY "/%s/cpus", first);
    fake_file("10", PMU_DIRECTORY "/%s/type", second);
    fake_file("2-3", PMU_DIRECTORY "/%s/cpus", second);
}

struct fake_counter *fake_find(uint32_t type, uint64_t config, int32_t tid, int cpu)
{
    for (int fd = 0; fd < fake.next_fd; fd++) {
        struct fake_counter *counter = &fake.counters[fd];

        if (counter->is_open && counter->attr.type == type && counter->attr.config == config &&
            counter->tid == tid && counter->cpu == cpu)
            return counter;
    }
    fail_msg("no counter of type %u on thread %d and CPU %d", type, tid, cpu);
    abort();
}

size_t fake_open_count(void)
{
    size_t count = 0;

    for (int fd = 0; fd < fake.next_fd; fd++)
        count += fake.counters[fd].is_open;
    return count;
}
