# The programs that test libbpfprof. `library-variants` builds them and the library again with each
# compiler and sanitizer, under $(BUILD)/variants.

LIBRARY_TESTS := $(WORKLOAD_DIRECTORY)/library
LIBRARY_TEST_FLAGS = -D_GNU_SOURCE -pthread -Wall -Wextra -Wshadow $(WERROR) $(CFLAGS) \
	$(PROGRAM_FLAGS) -I$(BUILD)/include -iquote user
LINK_SHARED = -L$(BUILD) -lbpfprof -Wl,-rpath,'$$ORIGIN/../../..'
LINK_STATIC = $(BUILD)/libbpfprof.a

LIBRARY_C_TESTS := $(addprefix $(LIBRARY_TESTS)/,events calls)
LIBRARY_VARIANT_TESTS := $(LIBRARY_C_TESTS) $(addprefix $(LIBRARY_TESTS)/,sessions objects reload \
	plugin.so plugin_static.so first.so second.so $(if $(findstring sanitize,$(CFLAGS)),,own_malloc))
LIBRARY_OTHER_TESTS := $(addprefix $(LIBRARY_TESTS)/,scribbler fib plugin_host cost)

LIBRARY_VARIANTS := gcc-O0 gcc-asan gcc-tsan clang-O2 clang-O0 clang-asan clang-tsan
VARIANT_FLAGS_O2 := -O2
VARIANT_FLAGS_O0 := -O0
VARIANT_FLAGS_asan := -O0 $(SANITIZERS)
VARIANT_FLAGS_tsan := -O0 -fsanitize=thread

.PHONY: library-variants library-variant-tests

test-programs: $(LIBRARY_C_TESTS)

test-needs: library-variants

library-variants: library-variant-tests $(LIBRARY_OTHER_TESTS) $(LIBRARY_VARIANTS:%=variant/%)

library-variant-tests: $(LIBRARY_VARIANT_TESTS)

variant/%:
	$(MAKE) BUILD=$(BUILD)/variants/$* CC=$(firstword $(subst -, ,$*)) \
		CXX=$(if $(filter gcc-%,$*),g++,clang++) \
		CFLAGS='$(VARIANT_FLAGS_$(lastword $(subst -, ,$*)))' library-variant-tests

$(LIBRARY_VARIANT_TESTS) $(LIBRARY_OTHER_TESTS): $(LIBRARY_FILES) tests/library/scenario.h \
	tests/library.mk | $(LIBRARY_TESTS)

$(LIBRARY_TESTS):
	mkdir -p $@

$(addprefix $(LIBRARY_TESTS)/,calls objects own_malloc fib cost first.so second.so): \
	private PROGRAM_FLAGS := -finstrument-functions

# These two also run in the guests, which get no shared library.
$(LIBRARY_C_TESTS): $(LIBRARY_TESTS)/%: tests/library/%.c
	$(CC) $(LIBRARY_TEST_FLAGS) -o $@ $< $(LINK_STATIC)

$(LIBRARY_TESTS)/objects: tests/library/objects.cc
	$(CXX) $(LIBRARY_TEST_FLAGS) -o $@ $< $(LINK_STATIC)

$(LIBRARY_TESTS)/reload: tests/library/reload.c
	$(CC) $(LIBRARY_TEST_FLAGS) -o $@ $<

$(LIBRARY_TESTS)/plugin_host: docs/examples/plugin_host.c
	$(CC) $(LIBRARY_TEST_FLAGS) -o $@ $<

$(LIBRARY_TESTS)/fib: docs/examples/fib.c
	$(CC) $(LIBRARY_TEST_FLAGS) -o $@ $< $(LINK_SHARED)

$(LIBRARY_TESTS)/plugin.so: docs/examples/plugin.c
	$(CC) $(LIBRARY_TEST_FLAGS) -shared -fPIC -o $@ $< $(LINK_SHARED)

$(LIBRARY_TESTS)/plugin_static.so: docs/examples/plugin.c
	$(CC) $(LIBRARY_TEST_FLAGS) -shared -fPIC -o $@ $< $(LINK_STATIC)

$(LIBRARY_TESTS)/%.so: tests/library/traced_library.c
	$(CC) $(LIBRARY_TEST_FLAGS) -shared -fPIC -DWORK=$*_work -o $@ $<

$(LIBRARY_TESTS)/%: tests/library/%.c
	$(CC) $(LIBRARY_TEST_FLAGS) -o $@ $< $(LINK_SHARED)
