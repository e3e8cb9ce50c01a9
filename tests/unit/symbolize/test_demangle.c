#include "internal/buffer.h"
#include "internal/terms.h"
#include "symbolize/names/demangle.h"
#include "tests/unit/unit.h"

static void check(char *(*demangler)(const char *), const char *symbol, const char *expected)
{
    char *name = demangler(symbol);

    assert_string_equal(name, expected);
    free(name);
}

TEST(clones_and_versions_lose_their_suffix)
{
    check(demangle, "parse.part.0.isra.0.cold", "parse");
    check(demangle, "parse.lto_priv.3", "parse");
    check(demangle, "nested.0", "nested");
    check(demangle, "memcpy@@GLIBC_2.14", "memcpy");
    check(demangle, "_Z5parsei.constprop.0", "parse(int)");
    check(demangle, "_ZL5parsed.llvm.123456@V1", "parse(double)");
}

TEST(other_dots_stay)
{
    check(demangle, "main._omp_fn.1", "main._omp_fn.1");
    check(demangle, "main._omp_fn.1.cold", "main._omp_fn.1");
    check(demangle, "__x86.get_pc_thunk.bx", "__x86.get_pc_thunk.bx");
    check(demangle, "parse.partial", "parse.partial");
    check(demangle, ".", ".");
    check(demangle, "", "");
    check(demangle_go, "main.(*wheel).cold", "main.(*wheel).cold");
    check(demangle_go, "main.init.0", "main.init.0");
    check(demangle_go, "runtime.goexit.abi0", "runtime.goexit");
}

TEST(rust_loses_its_hash_in_both_manglings)
{
    check(demangle, "_ZN5wheel4turn17h0123456789abcdefE.llvm.77", "wheel::turn");
    check(demangle, "_ZN36_$LT$T$u20$as$u20$a..clone..Copy$GT$4copy17h0123456789abcdefE",
          "<T as a::clone::Copy>::copy");
    check(demangle, "_RNvCs1234_5wheel4turn", "wheel::turn");
}

TEST(ocaml_before_and_after_version_5)
{
    check(demangle, "camlStdlib__List__rev_map2_296", "Stdlib.List.rev_map2");
    check(demangle, "camlStdlib__List.part_12", "Stdlib.List.part");
    check(demangle, "camlTally__$2b$25_81", "Tally.+%");
    check(demangle, "camlTally___hidden$27_87", "Tally._hidden'");
    check(demangle, "camlTally__fun_163", "Tally.fun_163");
    check(demangle, "camlTally.entry", "Tally.entry");
    check(demangle, "caml_system__code_begin", "caml_system__code_begin");
    check(demangle, "camlIDL_free", "camlIDL_free");
}

TEST(d_has_parameters)
{
    check(demangle, "_D5wheel4Axle4turnMFiZv", "wheel.Axle.turn(int)");
    check(demangle, "_D5wheel4stepFmZm.part.0", "wheel.step(ulong)");
    check(demangle, "_Dmain", "D main");
    check(demangle, "_DYNAMIC", "_DYNAMIC");
    check(demangle, "_D9", "_D9");
}

TEST(ada_is_decoded_only_on_request)
{
    check(demangle_ada, "ada__text_io__put_line__2", "ada.text_io.put_line");
    check(demangle_ada, "hello__p__Oadd.6", "hello.p.\"+\"");
    check(demangle_ada, "_ada_hello", "hello");
    check(demangle_ada, "pkg__itemSO__2", "pkg.item'Output");
    check(demangle_ada, "system__pack_73__clusterIP", "system__pack_73__clusterIP");
    check(demangle_ada, "__gnat_malloc", "__gnat_malloc");
    check(demangle_ada, "aSO__aSO__aSO__aSO__aSO", "aSO__aSO__aSO__aSO__aSO");
    check(demangle, "bpf_object__open", "bpf_object__open");
}

TEST(what_only_looks_mangled_is_kept)
{
    check(demangle, "_Zebra", "_Zebra");
    check(demangle, "_Rule", "_Rule");
}

TEST(a_deeply_nested_name_does_not_overflow_the_stack)
{
    struct buffer symbol = {0};

    buffer_append_text(&symbol, "_Z1f");
    for (int i = 0; i < 60000; i++)
        buffer_append_text(&symbol, "P");
    buffer_append_text(&symbol, "i");

    char *name = demangle(buffer_text(&symbol));
    assert_true(strncmp(name, "f(int**", 7) == 0 || strcmp(name, buffer_text(&symbol)) == 0);
    free(name);
    buffer_free(&symbol);
}

/* Each parameter is a pair of the one before it, so the whole name would have 2^34 parts. */
TEST(a_name_that_doubles_and_doubles_is_cut)
{
    static const char digits[] = "0123456789ABCDEFGHIJKLMNOPQRSTUVWX";
    struct buffer symbol = {0};

    buffer_append_text(&symbol, "_Z1f1pIiiE");
    for (const char *digit = digits; *digit; digit++)
        buffer_printf(&symbol, "S_IS%c_S%c_E", *digit, *digit);

    char *name = demangle(buffer_text(&symbol));
    assert_int_equal(strlen(name), NAME_MAX_BYTES);
    assert_memory_equal(name, "f(p<int, int>, p<p<int, int>, p<int, int> >", 43);
    free(name);
    buffer_free(&symbol);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(clones_and_versions_lose_their_suffix),
        cmocka_unit_test(other_dots_stay),
        cmocka_unit_test(rust_loses_its_hash_in_both_manglings),
        cmocka_unit_test(ocaml_before_and_after_version_5),
        cmocka_unit_test(d_has_parameters),
        cmocka_unit_test(ada_is_decoded_only_on_request),
        cmocka_unit_test(what_only_looks_mangled_is_kept),
        cmocka_unit_test(a_deeply_nested_name_does_not_overflow_the_stack),
        cmocka_unit_test(a_name_that_doubles_and_doubles_is_cut),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
