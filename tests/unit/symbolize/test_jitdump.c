/* The index of a jitdump, against a search through every record. */
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "internal/buffer.h"
#include "notice/modules.h"
#include "symbolize/jit/dump_follower.h"
#include "tests/unit/unit.h"

#define CODE_COUNT 2000
#define SPACE (4 << 20)

struct placed {
    uint64_t start, size;
    unsigned number;
};

static void add_words(struct buffer *file, const uint64_t *words, size_t count)
{
    buffer_append(file, words, count * sizeof(*words));
}

static void add_header(struct buffer *file)
{
    add_words(file, (uint64_t[]){UINT64_C(0x14a695444), 40, 0, 0, 0}, 5);
}

/* Its name and its one line are its number. The record has none of the code's bytes. */
static void add_load(struct buffer *file, struct placed code, uint64_t time)
{
    char name[8] = {0};

    snprintf(name, sizeof(name), "%u", code.number % 1000000);
    add_words(
        file,
        (uint64_t[]){UINT64_C(56) << 32 | 2, time, code.start, 1, code.start, code.number, 'f'}, 7);
    add_words(file,
              (uint64_t[]){UINT64_C(64) << 32, time, 0, 0, code.start, code.size, code.number}, 7);
    buffer_append(file, name, sizeof(name));
}

static void add_move(struct buffer *file, struct placed code, uint64_t time)
{
    add_words(
        file,
        (uint64_t[]){UINT64_C(64) << 32 | 1, time, 0, 0, 0, code.start, code.size, code.number}, 8);
}

static const struct jitdump_function *function_at(struct jitdump *dump, uint64_t address,
                                                  uint64_t time)
{
    const struct jitdump_code *code = jitdump_find(dump, address, time);
    const struct jitdump_function *function = NULL;

    if (code)
        assert_int_equal(jitdump_read(dump, code, &function), 0);
    return function;
}

TEST(an_address_has_the_code_that_was_last_loaded_or_moved_there)
{
    static struct placed codes[CODE_COUNT]; /* by time */
    struct buffer file = {0};
    struct jitdump dump = {0};
    uint64_t seed = 5;

    add_header(&file);
    for (unsigned i = 0; i < CODE_COUNT; i++) {
        bool is_move = i > CODE_COUNT / 2 && i % 3 == 0;

        codes[i] = is_move
                       ? codes[test_random(&seed) % i]
                       : (struct placed){.size = 1 + test_random(&seed) % 9000, .number = i + 1};
        codes[i].start = test_random(&seed) % SPACE;
        (is_move ? add_move : add_load)(&file, codes[i], i);
        assert_int_equal(jitdump_feed(&dump, cursor_over(file.bytes, file.size)), 0);
    }
    for (int round = 0; round < 5000; round++) {
        uint64_t address = test_random(&seed) % SPACE, time = test_random(&seed) % CODE_COUNT;
        const struct jitdump_function *function = function_at(&dump, address, time);
        unsigned expected = 0;
        const char *source;

        for (unsigned i = 0; i < CODE_COUNT && (i <= time || !expected); i++)
            if (address - codes[i].start < codes[i].size)
                expected = codes[i].number;
        assert_int_equal(function ? strtol(function->name, NULL, 10) : 0, expected);
        assert_int_equal(function ? jitdump_line(&dump, function, address, &source) : 0, expected);
    }
    assert_int_equal(dump.bad_records, 0);
    jitdump_free(&dump);
    buffer_free(&file);
}

TEST(overwriting_the_file_loses_only_what_was_never_asked_for)
{
    struct buffer file = {0};
    struct jitdump dump = {0};

    add_header(&file);
    add_load(&file, (struct placed){0x100, 16, 1}, 1);
    add_load(&file, (struct placed){0x200, 16, 2}, 2);
    assert_int_equal(jitdump_feed(&dump, cursor_over(file.bytes, file.size)), 0);
    assert_string_equal(function_at(&dump, 0x100, 5)->name, "1");

    file.size = 0;
    add_header(&file);
    add_load(&file, (struct placed){0x100, 16, 3}, 3);
    add_load(&file, (struct placed){0x200, 16, 4}, 4);
    assert_string_equal(function_at(&dump, 0x100, 5)->name, "1");
    assert_null(function_at(&dump, 0x200, 5));
    assert_null(function_at(&dump, 0x201, 5));
    assert_int_equal(dump.lost_functions, 1);
    jitdump_free(&dump);
    buffer_free(&file);
}

struct written_name {
    const char *bytes;
    size_t size;
};

#define WRITTEN(literal) ((struct written_name){literal, sizeof(literal)})
#define FREED(tail) WRITTEN("/\x0e\x03\0\0\0\0\0\xc6\xe1\x0f\x9f\xf0\x2d\x69\x29" tail)

/* As V8 writes a function with lines 1, 2 and 3, of 16 bytes each. `expected` has "FILE:LINE ". */
static void expect_v8_lines(const char *name, const struct written_name files[3],
                            const char *expected)
{
    struct buffer file = {0}, found = {0};
    struct jitdump dump = {0};
    uint64_t size = 32 + 3 * 16 + files[0].size + files[1].size + files[2].size + 5;

    add_words(&file, (uint64_t[]){UINT64_C(0x14a695444), 40, 0xdeadbeef, 0, 0}, 5);
    add_words(&file, (uint64_t[]){size << 32 | 2, 1, 0x7f001000, 3}, 4);
    for (uint64_t i = 0; i < 3; i++) {
        add_words(&file, (uint64_t[]){0x7f001040 + 16 * i, i + 1}, 2);
        buffer_append(&file, files[i].bytes, files[i].size);
    }
    buffer_append(&file, (char[5]){0}, 5);
    size = 56 + strlen(name) + 1;
    add_words(&file, (uint64_t[]){size << 32, 1, 0, 0, 0x7f001000, 48, 1}, 7);
    buffer_append(&file, name, strlen(name) + 1);
    assert_int_equal(jitdump_feed(&dump, cursor_over(file.bytes, file.size)), 0);
    for (uint64_t address = 0x7f001008; address < 0x7f001030; address += 16) {
        const char *source = "";
        uint32_t line = jitdump_line(&dump, function_at(&dump, address, 5), address, &source);

        buffer_printf(&found, "%s:%u ", source, line);
    }
    buffer_append(&found, "", 1);
    assert_string_equal((const char *)found.bytes, expected);
    jitdump_free(&dump);
    buffer_free(&file);
    buffer_free(&found);
}

TEST(lines_of_v8_survive_freed_memory_in_place_of_file_names)
{
    struct written_name own = FREED("a.js"), other = FREED("lib.js"), same = WRITTEN("\xff");

    expect_v8_lines("JS:*f /a.js:1:14", (struct written_name[]){own, own, own},
                    "/a.js:1 /a.js:2 /a.js:3 ");
    expect_v8_lines("LazyCompile:*f file:///a.js:1", (struct written_name[]){own, same, same},
                    "file:///a.js:1 file:///a.js:2 file:///a.js:3 ");
    expect_v8_lines("LazyCompile:*f node:events:1", (struct written_name[]){own, other, own},
                    "node:events:1 :0 node:events:3 ");
    expect_v8_lines("JS:*get x /my app.js:1:14",
                    (struct written_name[]){own, WRITTEN("node:util"), same},
                    "/my app.js:1 node:util:2 node:util:3 ");
}

TEST(baseline_code_of_v8_has_no_lines)
{
    struct written_name own = WRITTEN("/a.js");

    expect_v8_lines("JS:^f /a.js:1:14", (struct written_name[]){own, own, own}, ":0 :0 :0 ");
}

/* A record of an unknown type makes the file too large to be copied. */
static void append_large_part(int fd, struct buffer *file, struct placed code)
{
    const uint64_t filler = 5 << 20;

    add_load(file, code, code.number);
    add_words(file, (uint64_t[]){filler << 32 | 99, 0}, 2);
    assert_int_equal(write(fd, file->bytes, file->size), file->size);
    assert_int_equal(ftruncate(fd, lseek(fd, (off_t)filler - 16, SEEK_CUR)), 0);
    file->size = 0;
}

TEST(a_file_that_can_no_longer_be_mapped_keeps_its_names_and_says_why)
{
    /* Under qemu-user, a walk from "/" would start in the emulator's own root. */
    assert_int_equal(chdir("/tmp"), 0);

    char path[] = "pmcprof-jitdump-XXXXXX";
    int fd = mkstemp(path), write_only = open(path, O_WRONLY);
    struct locator locator = {.search.targets_are_live = true};
    struct module_log log = {.out_of_memory = &locator.out_of_memory};
    struct buffer file = {0};
    struct dump_follower *follower =
        dump_follower_new(&locator, path, &(struct module_request){.pid = getpid()});

    unlink(path);
    add_header(&file);
    append_large_part(fd, &file, (struct placed){0x100, 16, 1});
    assert_int_equal(dump_follower_poll(follower), 0);

    uint64_t first_size = (uint64_t)lseek(fd, 0, SEEK_CUR);
    append_large_part(fd, &file, (struct placed){0x200, 16, 2});
    assert_int_equal(dup2(write_only, follower->fd), follower->fd);
    assert_int_equal(dump_follower_poll(follower), 0);
    assert_non_null(function_at(&follower->dump, 0x100, 5));
    assert_null(function_at(&follower->dump, 0x200, 5));
    assert_int_equal(follower->dump.file.left, first_size);
    dump_follower_report(follower, &log);
    assert_int_equal(log.notices.list.count, 1);
    assert_true(notices_have(&log.notices, &notice_jitdump_unmappable));
    assert_non_null(strstr(log.notices.list.items[0].text, strerror(EACCES)));
    log_free(&log);

    assert_int_equal(dup2(fd, follower->fd), follower->fd);
    assert_int_equal(dump_follower_poll(follower), 0);
    assert_string_equal(function_at(&follower->dump, 0x200, 5)->name, "2");
    assert_int_equal(follower->map_failure, 0);
    dump_follower_free(follower);
    buffer_free(&file);
    close(write_only);
    close(fd);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_address_has_the_code_that_was_last_loaded_or_moved_there),
        cmocka_unit_test(overwriting_the_file_loses_only_what_was_never_asked_for),
        cmocka_unit_test(lines_of_v8_survive_freed_memory_in_place_of_file_names),
        cmocka_unit_test(baseline_code_of_v8_has_no_lines),
        cmocka_unit_test(a_file_that_can_no_longer_be_mapped_keeps_its_names_and_says_why),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
