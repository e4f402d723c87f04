# libbpfprof: the shared and the static library, the header, and a pkg-config file that works from
# the build directory.

OBJCOPY ?= $(shell $(CC) -print-prog-name=objcopy)

LIBRARY_SONAME := libbpfprof.so.1
LIBRARY_SOURCES := $(wildcard user/lib/*.c) user/binary/build_id.c \
	$(addprefix user/base/,bytes.c clock.c file.c text.c secret_names.c) \
	$(addprefix user/format/,stream.c protobuf.c json.c trace_perfetto.c trace_chrome.c)
LIBRARY_OBJECTS := $(LIBRARY_SOURCES:%.c=$(BUILD)/library/%.o)
LIBRARY_FILES := $(addprefix $(BUILD)/,libbpfprof.so libbpfprof.a bpfprof.pc include/bpfprof.h)
LIBRARY_EXPORTS := $(shell sed -n 's/^\t\(bpfprof_.*\);/\1/p' user/lib/bpfprof.map) \
	__cyg_profile_func_enter __cyg_profile_func_exit

# The library never calls the hooks itself, and objcopy cannot hide symbols in LTO's objects.
LIBRARY_CFLAGS = $(filter-out -finstrument-function% -flto%,$(CFLAGS)) \
	-fPIC -fvisibility=hidden -ffunction-sections -fdata-sections

pkg_config_file = sed -e 's|@LIBDIR@|$(1)|; s|@INCLUDEDIR@|$(2)|; s|@VERSION@|$(VERSION)|' \
	user/lib/bpfprof.pc.in

.PHONY: library

all: library

library: $(LIBRARY_FILES)

$(BUILD)/library/%.o: %.c
	echo "  CC    $< (library)"
	mkdir -p $(@D)
	$(CC) $(HOST_FLAGS) $(CPPFLAGS) $(LIBRARY_CFLAGS) -MMD -MP -c -o $@ $<

# One object with only what the exports reach, and every other symbol made local, so that a program
# that links the archive meets none of our names or libiberty's.
$(BUILD)/library/bpfprof.o: $(LIBRARY_OBJECTS) user/lib/bpfprof.map user/lib/lib.mk
	$(CC) -r -nostdlib -Wl,--gc-sections,--force-group-allocation \
		$(addprefix -u ,$(LIBRARY_EXPORTS)) -o $@ $(LIBRARY_OBJECTS) -liberty
	$(OBJCOPY) $(addprefix --keep-global-symbol=,$(LIBRARY_EXPORTS)) \
		$$(nm -u -j $@ | sed 's/^/--strip-unneeded-symbol=/') $@

$(BUILD)/libbpfprof.a: $(BUILD)/library/bpfprof.o
	rm -f $@
	$(AR) rcs $@ $<

# Binding at load time keeps the loader out of the hooks.
$(BUILD)/$(LIBRARY_SONAME): $(BUILD)/library/bpfprof.o
	echo "  LINK  $@"
	$(CC) -shared -pthread $(LIBRARY_CFLAGS) $(LDFLAGS) -o $@ $< \
		-Wl,-z,now,-soname,$(LIBRARY_SONAME),--version-script,user/lib/bpfprof.map

$(BUILD)/libbpfprof.so: $(BUILD)/$(LIBRARY_SONAME)
	ln -sf $(LIBRARY_SONAME) $@

$(BUILD)/include/bpfprof.h: user/lib/bpfprof.h
	install -D -m 644 $< $@

$(BUILD)/bpfprof.pc: user/lib/bpfprof.pc.in user/base/version.h
	mkdir -p $(@D)
	$(call pkg_config_file,$${pcfiledir},$${pcfiledir}/include) > $@

-include $(LIBRARY_OBJECTS:.o=.d)
