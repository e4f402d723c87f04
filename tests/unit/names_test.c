#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <gnu/lib-names.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "binary/demangle.h"
#include "binary/kallsyms.h"
#include "binary/rooted_open.h"
#include "unit.h"
#include "unwind/image.h"

TEST(library_functions_get_the_names_that_the_loader_knows_them_by)
{
	static const char *const names[] = { "qsort", "malloc", "free", "pthread_mutex_lock",
					     "getenv" };
	const char *path = system_library(LIBC_SO);
	struct image *image = image_new(path, open(path, O_RDONLY | O_CLOEXEC), 1);
	struct rule_set rules = { 0 };

	image_load(image, &rules, -1);
	for (size_t index = 0; index < ARRAY_LENGTH(names); index++) {
		const char *address = dlsym(dlopen(LIBC_SO, RTLD_LAZY), names[index]);
		struct image_function function;
		Dl_info loaded;

		assert_true(dladdr(address, &loaded));
		assert_true(image_find_function(image, address + 1 - (const char *)loaded.dli_fbase,
						&function));
		assert_string_equal(function.name, names[index]);
	}
	image_free(image);
	rule_set_free(&rules);
}

TEST(names_are_demangled_without_parameters)
{
	static const char *const cases[][2] = {
		{ "_ZNSt6vectorIiSaIiEE9push_backERKi",
		  "std::vector<int, std::allocator<int> >::push_back" },
		{ "_ZN4core3fmt5write17h0123456789abcdefE.llvm.123", "core::fmt::write" },
		/* Has an empty identifier, which libiberty hands over as NULL. */
		{ "_RNvXs_NtCs1_3app3fooINtB4_3BarKj8_FG_UKCRL0_hEuDNtB4_1Tp0AhEL_ENtB4_1T3run",
		  "_RNvXs_NtCs1_3app3fooINtB4_3BarKj8_FG_UKCRL0_hEuDNtB4_1Tp0AhEL_ENtB4_1T3run" },
		{ "_Znwm@plt", "operator new@plt" },
		{ "parse.cold", "parse.cold" },
		{ "i", "i" },
		{ "_Z", "_Z" },
	};

	for (size_t index = 0; index < ARRAY_LENGTH(cases); index++) {
		AUTO_FREE char *demangled = demangle(cases[index][0]);

		assert_string_equal(demangled, cases[index][1]);
	}
}

static void assert_left_mangled(const char *name)
{
	AUTO_FREE char *shown = demangle(name);

	assert_memory_equal(shown, name, MIN(strlen(name), DEMANGLED_MAX_BYTES));
}

/* Each template takes the one before it twice, and a pack is looked for in all that. */
TEST(a_name_that_keeps_the_demangler_busy_is_left_mangled)
{
	AUTO_BUFFER struct buffer name = { 0 };

	buffer_printf(&name, "_Z1fIDp1aIS0_IiiE");
	for (const char *digit = "123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"; *digit; digit++)
		buffer_printf(&name, "S0_IS%c_S%c_E", *digit, *digit);
	buffer_printf(&name, "EEv");
	assert_left_mangled(buffer_text(&name));
	/* Billions of lifetimes, in a part that is not printed. */
	assert_left_mangled("_RNvMIC1aFGzzzzzzzzzz_EuEh1a");
}

TEST(a_name_that_makes_the_demangler_fault_is_left_mangled)
{
	struct sigaction before;
	struct sigaction after;

	sigaction(SIGSEGV, NULL, &before);
	for (int time = 0; time < 2; time++)
		assert_left_mangled("_ZZN3app3runIJicEEEDTsZT_EDpRT_ENKUlvS1_E_clEv");
	sigaction(SIGSEGV, NULL, &after);
	assert_true(before.sa_handler == after.sa_handler);
}

TEST(a_name_that_would_overflow_the_demanglers_stack_is_left_mangled)
{
	AUTO_BUFFER struct buffer name = { 0 };

	buffer_printf(&name, "_Z1fI");
	for (int pack = 0; pack < 8; pack++) {
		buffer_printf(&name, "J");
		for (int index = 0; index < 280; index++)
			buffer_printf(&name, pack % 2 ? "RT_" : "SaIE");
		buffer_printf(&name, "E");
	}
	buffer_printf(&name, "Ev");
	assert_left_mangled(buffer_text(&name));
}

TEST(a_name_that_expands_exponentially_is_cut_short)
{
	AUTO_BUFFER struct buffer bomb = { 0 };
	AUTO_FREE char *demangled = NULL;

	/* Each template argument names the one before it twice. */
	buffer_printf(&bomb, "_Z1fI1AIiiE");
	for (const char *digit = "123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"; *digit; digit++)
		buffer_printf(&bomb, "S0_IS%c_S%c_E", *digit, *digit);
	buffer_printf(&bomb, "Evv");
	demangled = demangle(buffer_text(&bomb));
	assert_true(text_starts_with(demangled, "f<A<int, int>, A<A<") &&
		    text_ends_with(demangled, "…"));
	assert_int_equal(text_width(demangled), DEMANGLED_MAX_BYTES + 1);
}

static int load_kallsyms(struct kallsyms *table, const char *text)
{
	AUTO_CLOSE int fd = file_holding(text, strlen(text));
	AUTO_FREE char *path = must_format("/proc/self/fd/%d", fd);

	return kallsyms_load(table, path);
}

TEST(kernel_symbols_skip_data_and_markers_and_know_their_module)
{
	struct kallsyms table = { 0 };
	const struct kernel_symbol *found;
	uint64_t size;

	assert_int_equal(load_kallsyms(&table, "0000000000000000 A fixed_percpu_data\n"
					       "ffffffff81000000 T first\n"
					       "ffffffff81000000 T _stext\n"
					       "ffffffff81000030 t __pfx_second\n"
					       "ffffffff81000040 t second\n"
					       "ffffffffc0001000 t ext4_read\t[ext4]\n"),
			 0);
	assert_string_equal(kallsyms_name(&table, kallsyms_find(&table, 0xffffffff8100003f, &size)),
			    "first");
	assert_int_equal(size, 0x40);
	found = kallsyms_find(&table, 0xffffffffc0001010, &size);
	assert_string_equal(table.modules.items[found->module].name, "[ext4]");
	assert_null(kallsyms_find(&table, 0xffffffff90000000, &size));
	kallsyms_free(&table);
	assert_int_equal(load_kallsyms(&table, "0000000000000000 T hidden\n"), -EPERM);
}

TEST(a_targets_links_stay_inside_its_root_and_its_fifos_stay_shut)
{
	static const char *const names[] = { "file", "absolute", "upward", "fifo" };
	char directory[] = "/tmp/bpfprof-test-XXXXXX";
	AUTO_CLOSE int root = open(mkdtemp(directory), O_PATH | O_CLOEXEC);
	AUTO_CLOSE int inside = -1;

	assert_int_equal(mknodat(root, "file", S_IFREG | 0600, 0), 0);
	assert_int_equal(symlinkat("/file", root, "absolute"), 0);
	assert_int_equal(symlinkat("../../etc/passwd", root, "upward"), 0);
	assert_int_equal(mkfifoat(root, "fifo", 0600), 0);
	inside = open_regular_in_root(root, "/absolute");
	assert_true(inside >= 0);
	assert_int_equal(faccessat(root, "upward", R_OK, 0), 0);
	assert_int_equal(open_regular_in_root(root, "/upward"), -1);
	assert_int_equal(open_regular_in_root(root, "/fifo"), -1);
	for (size_t index = 0; index < ARRAY_LENGTH(names); index++)
		unlinkat(root, names[index], 0);
	rmdir(directory);
}
