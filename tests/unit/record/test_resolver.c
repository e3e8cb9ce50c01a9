/* The resolver against made-up records: tasks, waits and stack epochs. */
#include "internal/buffer.h"
#include "internal/clock.h"
#include "profiler/resolve/processes.h"
#include "profiler/resolve/resolver.h"
#include "symbolize/unwind/rules/file_rules.h"
#include "tests/unit/unit.h"

enum {
    ON_CPU,
    OFF_CPU,
    START = 1000,
};

struct rig {
    struct sink sink;
    struct catalog *catalog;
    struct resolver *resolver;
    struct buffer log; /* "THREAD PERIOD INNERMOST..OUTERMOST" for each sample */
    uint64_t time;
    uint64_t totals[2]; /* of each event's periods */
};

static int log_sample(struct sink *sink, const struct sample *sample, struct error *error)
{
    struct rig *rig = (struct rig *)sink;
    const struct catalog *catalog = rig->catalog;

    (void)error;
    rig->totals[sample->event] += sample->period;
    buffer_printf(&rig->log, "%s %u%s",
                  catalog_text(catalog, catalog->threads.items[sample->thread].name),
                  (unsigned)sample->period, sample->preempted ? "p" : "");
    for (uint32_t node = sample->stack; node != NO_ID; node = catalog->stacks.items[node].parent) {
        const struct location *at = &catalog->locations.items[catalog->stacks.items[node].location];

        buffer_printf(&rig->log, " %s",
                      catalog_text(catalog, catalog->modules.items[at->module].name));
    }
    buffer_append_text(&rig->log, "\n");
    return 0;
}

/* Any initial state asks for a recording of only some CPUs. */
static int set_up(void **state)
{
    struct rig *rig = calloc(1, sizeof(*rig));
    struct resolver_options options = {
        .kernel_arch = ARCH_X86_64,
        .start_time = START,
        .sees_every_switch = true,
        .leaves_out_cpus = *state != NULL,
        .max_stack_nodes = 16,
    };

    *state = rig;
    rig->sink.add_sample = log_sample;
    rig->catalog = catalog_new();
    rig->resolver = resolver_new(rig->catalog, &rig->sink, &options);
    for (int i = ON_CPU; i <= OFF_CPU; i++) {
        struct event_info event = {.name = catalog_string(rig->catalog, i ? "off" : "on"),
                                   .unit = catalog_string(rig->catalog, "nanoseconds"),
                                   .is_off_cpu = i == OFF_CPU};

        assert_int_equal(resolver_add_event(rig->resolver, catalog_event(rig->catalog, &event)), 0);
    }
    return 0;
}

static int tear_down(void **state)
{
    struct rig *rig = *state;

    resolver_free(rig->resolver);
    catalog_free(rig->catalog);
    buffer_free(&rig->log);
    free(rig);
    return 0;
}

static void feed(struct rig *rig, enum record_kind kind, int32_t pid, int32_t tid,
                 struct record record)
{
    struct error error;

    record.kind = kind;
    record.pid = pid;
    record.tid = tid;
    record.time = rig->time;
    assert_int_equal(resolver_handle(rig->resolver, &record, &error), 0);
}

static void map_file(struct rig *rig, int32_t pid, const char *path, uint64_t start)
{
    struct record_map map = {.start = start, .length = 0x1000, .path = path, .executable = true};

    feed(rig, RECORD_MAP, pid, pid, (struct record){.map = map});
}

static void exec(struct rig *rig, int32_t pid, const char *name, const char *path)
{
    feed(rig, RECORD_NAME, pid, pid, (struct record){.name = {.text = name, .by_exec = true}});
    map_file(rig, pid, path, 0x1000);
}

static void fork_task(struct rig *rig, int32_t pid, int32_t tid, int32_t parent)
{
    feed(rig, RECORD_FORK, pid, tid, (struct record){.fork = {parent, parent}});
}

static void exit_task(struct rig *rig, int32_t pid, int32_t tid)
{
    feed(rig, RECORD_EXIT, pid, tid, (struct record){0});
}

static void sample_at(struct rig *rig, int32_t pid, int32_t tid, uint64_t ip)
{
    feed(rig, RECORD_SAMPLE, pid, tid, (struct record){.sample = {.ip = ip, .period = 1}});
}

static void switch_out(struct rig *rig, int32_t tid, uint64_t time, bool preempted)
{
    static const uint64_t chain[] = {0x2010, 0x1010};
    struct record_sample sample = {
        .ip = 0x2010, .user_chain = {(const uint8_t *)chain, 2}, .has_chains = true};

    rig->time = START + time;
    feed(rig, RECORD_SAMPLE, tid, tid, (struct record){.event = OFF_CPU, .sample = sample});
    feed(rig, RECORD_SWITCH, tid, tid,
         (struct record){.context_switch = {.out = true, .preempted = preempted}});
}

static void switch_in(struct rig *rig, int32_t tid, uint64_t time)
{
    rig->time = START + time;
    feed(rig, RECORD_SWITCH, tid, tid, (struct record){0});
}

static void expect(struct rig *rig, const char *log)
{
    assert_string_equal(buffer_text(&rig->log), log);
    rig->log.size = 0;
}

static void a_fork_copies_mappings_and_an_exec_clears_them(void **state)
{
    struct rig *rig = *state;

    exec(rig, 10, "shell", "/none/sh");
    map_file(rig, 10, "/none/lib", 0x2000);
    fork_task(rig, 11, 11, 10);
    sample_at(rig, 11, 11, 0x2010);
    exec(rig, 11, "child", "/none/cc");
    sample_at(rig, 11, 11, 0x1010);
    sample_at(rig, 11, 11, 0x2010);
    sample_at(rig, 10, 10, 0x1010);
    expect(rig, "shell 1 lib\nchild 1 cc\nchild 1 [unknown]\nshell 1 sh\n");
}

static void a_reused_pid_keeps_nothing_of_its_last_owner(void **state)
{
    struct rig *rig = *state;

    exec(rig, 10, "shell", "/none/sh");
    exec(rig, 11, "old", "/none/old");
    fork_task(rig, 11, 12, 11);
    exit_task(rig, 11, 11);
    fork_task(rig, 11, 11, 10);
    sample_at(rig, 11, 11, 0x1010);
    /* Thread 12's exit, and the fork that reused its id, were both lost. */
    sample_at(rig, 10, 12, 0x1010);
    expect(rig, "shell 1 sh\n:12 1 sh\n");
}

static void threads_outlive_their_leader(void **state)
{
    struct rig *rig = *state;

    exec(rig, 10, "app", "/none/app");
    fork_task(rig, 10, 11, 10);
    exit_task(rig, 10, 10);
    for (int32_t tid = 100; tid < 100 + 3 * THREADS_KEPT_AFTER_EXIT; tid++) {
        feed(rig, RECORD_FORK, 10, tid, (struct record){.fork = {10, 11}});
        exit_task(rig, 10, tid);
    }
    sample_at(rig, 10, 11, 0x1010);
    expect(rig, "app 1 app\n");
}

TEST(exited_tasks_are_forgotten)
{
    struct process_table tasks;

    process_table_init(&tasks, unwinder_new(&file_rules));
    for (int32_t pid = 2; pid < 20000; pid += 2) {
        struct sampled_thread *leader = process_table_fork(&tasks, pid, pid, 1, 1);
        struct sampled_thread *thread = process_table_fork(&tasks, pid, pid + 1, pid, pid);

        process_table_exit(&tasks, leader);
        process_table_exit(&tasks, thread);
    }
    assert_in_range(tasks.threads.count, 1, THREADS_KEPT_AFTER_EXIT + 4);
    process_table_free(&tasks);
    unwinder_free(tasks.unwinder);
}

static void waits_weigh_their_length_across_stack_epochs(void **state)
{
    struct rig *rig = *state;
    struct error error;

    exec(rig, 10, "app", "/none/app");
    map_file(rig, 10, "/none/lib", 0x2000);
    fork_task(rig, 11, 11, 10);
    fork_task(rig, 12, 12, 10);
    switch_in(rig, 10, 3);
    expect(rig, "app 3 [unknown]\n");

    switch_out(rig, 10, 10, false);
    switch_out(rig, 11, 20, true);
    for (uint64_t ip = 0x1000; ip < 0x1040; ip++)
        sample_at(rig, 12, 12, ip);
    assert_true(rig->catalog->stack_epoch > 1);
    rig->log.size = 0;

    switch_in(rig, 11, 27);
    assert_int_equal(resolver_seal(rig->resolver, START + 510, &error), 0);
    expect(rig, "app 7p lib app\napp 500 lib app\n");
}

static void miss_ends_of_waits(struct rig *rig, unsigned count, const char *warning)
{
    struct error error;

    exec(rig, 10, "app", "/none/app");
    map_file(rig, 10, "/none/lib", 0x2000);
    for (unsigned i = 0; i < count; i++)
        switch_out(rig, 10, 10 + i, false);
    switch_out(rig, 10, 900, false);
    switch_in(rig, 10, 905);
    assert_int_equal(resolver_seal(rig->resolver, 0, &error), 0);
    expect(rig, "app 5 lib app\n");
    assert_string_equal(rig->catalog->notices.list.items[0].text, warning);
}

static void a_wait_whose_end_was_lost_is_counted_not_guessed(void **state)
{
    feed(*state, RECORD_LOST, 0, 0, (struct record){.event = OFF_CPU, .lost.count = 2});
    miss_ends_of_waits(*state, 2,
                       "2 waits are left out of off-cpu because their ends were among the records "
                       "that were lost; enlarge the rings with -m");
}

static void a_wait_that_ends_during_a_resume_is_not_blamed_on_the_rings(void **state)
{
    struct rig *rig = *state;
    struct error error;

    assert_int_equal(resolver_mark(rig->resolver, START + 1, MARK_PAUSE, "", &error), 0);
    assert_int_equal(resolver_mark(rig->resolver, START + 9, MARK_RESUME, "", &error), 0);
    /* The final totals come as a loss too, even if it is of nothing. */
    feed(rig, RECORD_LOST, 0, 0, (struct record){.event = OFF_CPU});
    miss_ends_of_waits(
        rig, 1,
        "1 wait is left out of off-cpu because it ended in the moment that sampling takes to "
        "start, pause or stop on one CPU after another; nothing needs mending");
}

static void a_wait_may_end_on_a_cpu_that_is_left_out(void **state)
{
    miss_ends_of_waits(*state, 1,
                       "1 wait is left out of off-cpu because it ended on a CPU that was not "
                       "recorded; record every CPU, without -C");
}

/* For 2 s, a thread runs and waits by turns. Its clock samples it after each `run_per_sample`. */
static void alternate(struct rig *rig, uint64_t turn, uint64_t run_per_sample)
{
    struct record tick = {.sample = {.ip = 0x1010, .period = NS_PER_MS}};
    uint64_t unsampled = 0;
    struct error error;

    exec(rig, 10, "app", "/none/app");
    map_file(rig, 10, "/none/lib", 0x2000);
    switch_in(rig, 10, 0);
    for (uint64_t time = 0; time < 2 * NS_PER_SECOND; time += 2 * turn) {
        for (unsampled += turn; unsampled >= run_per_sample; unsampled -= run_per_sample)
            feed(rig, RECORD_SAMPLE, 10, 10, tick);
        switch_out(rig, 10, time + turn, false);
        switch_in(rig, 10, time + 2 * turn);
    }
    assert_int_equal(resolver_seal(rig->resolver, 0, &error), 0);
}

static void expect_totals(struct rig *rig, uint64_t on_ms, uint64_t off_ms, const char *warning)
{
    assert_int_equal(rig->totals[ON_CPU], on_ms * NS_PER_MS);
    assert_in_range(rig->totals[OFF_CPU], (off_ms - 3) * NS_PER_MS, (off_ms + 3) * NS_PER_MS);
    assert_int_equal(rig->catalog->notices.list.count, 1);
    assert_non_null(strstr(rig->catalog->notices.list.items[0].text, warning));
}

static void waits_give_way_to_a_clock_that_runs_through_switches(void **state)
{
    alternate(*state, 20000, 800000);
    expect_totals(*state, 1250, 750, "waits were made 25% shorter");
}

static void waits_take_the_time_that_a_clock_loses_at_switches(void **state)
{
    alternate(*state, 20000, 1250000);
    expect_totals(*state, 800, 1200, "waits were made 20% longer");
}

static void waits_do_not_hide_what_rare_switches_cannot_explain(void **state)
{
    alternate(*state, 10 * NS_PER_MS, 1250000);
    expect_totals(*state, 800, 1000, "wall-clock is about 10% short");
}

static void waits_do_not_hide_time_in_a_kernel_that_is_not_sampled(void **state)
{
    struct rig *rig = *state;

    rig->catalog->events.items[ON_CPU].user_only = true;
    alternate(rig, 20000, 1250000);
    expect_totals(rig, 800, 1000, "wall-clock is about 10% short");
}

#define RIGGED(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIGGED(a_fork_copies_mappings_and_an_exec_clears_them),
        RIGGED(a_reused_pid_keeps_nothing_of_its_last_owner),
        RIGGED(threads_outlive_their_leader),
        cmocka_unit_test(exited_tasks_are_forgotten),
        RIGGED(waits_weigh_their_length_across_stack_epochs),
        RIGGED(waits_give_way_to_a_clock_that_runs_through_switches),
        RIGGED(waits_take_the_time_that_a_clock_loses_at_switches),
        RIGGED(waits_do_not_hide_what_rare_switches_cannot_explain),
        RIGGED(waits_do_not_hide_time_in_a_kernel_that_is_not_sampled),
        RIGGED(a_wait_whose_end_was_lost_is_counted_not_guessed),
        RIGGED(a_wait_that_ends_during_a_resume_is_not_blamed_on_the_rings),
        cmocka_unit_test_prestate_setup_teardown(a_wait_may_end_on_a_cpu_that_is_left_out, set_up,
                                                 tear_down, "-C"),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
