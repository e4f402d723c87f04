# The man pages, `make install`, `make uninstall` and `make deb`. See docs/install.md.

PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
LIBDIR ?= $(PREFIX)/lib
INCLUDEDIR ?= $(PREFIX)/include
DATADIR ?= $(PREFIX)/share
MANDIR ?= $(DATADIR)/man
DOCDIR ?= $(DATADIR)/doc/bpfprof
BASHDIR ?= $(DATADIR)/bash-completion/completions
ZSHDIR ?= $(DATADIR)/zsh/site-functions
UNITDIR ?= $(PREFIX)/lib/systemd/system

MAN_PAGES := $(patsubst docs/man/%.scd,$(BUILD)/man/%,$(wildcard docs/man/*.scd))

.PHONY: man install install-library uninstall deb

# bpfprof(1) takes its options from the program's help, so a cross build needs one that runs here.
ifeq ($(ARCH),$(shell uname -m))
NATIVE_BPFPROF ?= $(BUILD)/bpfprof
all: man
else
NATIVE_BPFPROF ?= native-bpfprof
native-bpfprof:
	$(error the man page needs a bpfprof that runs here: build one, and set NATIVE_BPFPROF to its path)
endif

man: $(MAN_PAGES)

# A hyphen must not split a name, and the macros of man undo the way in which scdoc says so.
$(BUILD)/man/%: docs/man/%.scd scripts/package/man-page $(wildcard docs/*.md) user/lib/bpfprof.h
	echo "  MAN   $@"
	mkdir -p $(@D)
	$(PYTHON) scripts/package/man-page $< $(abspath $(NATIVE_BPFPROF)) > $@.scd
	scdoc < $@.scd > $@
	sed -i 's/^\.nh$$/.nr HY 0/' $@

$(BUILD)/man/bpfprof.1: $(NATIVE_BPFPROF)

# What goes where, once for both `install` and `uninstall`. Their $(1) chooses among the steps below.
define library_layout
$(call $(1)_files,$(INCLUDEDIR),user/lib/bpfprof.h)
$(call $(1)_files,$(LIBDIR),$(BUILD)/libbpfprof.a $(BUILD)/$(LIBRARY_SONAME))
$(call $(1)_links,$(LIBDIR),libbpfprof.so,$(LIBRARY_SONAME))
$(call $(1)_output,$(LIBDIR)/pkgconfig/bpfprof.pc,$(call pkg_config_file,$(LIBDIR),$(INCLUDEDIR)))
$(refresh_loader_cache)
endef

define program_layout
$(call $(1)_files,$(BINDIR),$(BUILD)/bpfprof,755)
$(call $(1)_files,$(MANDIR)/man1,$(filter %.1,$(MAN_PAGES)))
$(call $(1)_files,$(MANDIR)/man3,$(filter %.3,$(MAN_PAGES)))
$(call $(1)_links,$(MANDIR)/man3,$(addsuffix .3,$(filter bpfprof_%,$(LIBRARY_EXPORTS))),libbpfprof.3)
$(call $(1)_files,$(MANDIR)/man7,$(filter %.7,$(MAN_PAGES)))
$(call $(1)_output,$(BASHDIR)/bpfprof,cat user/cli/completion.bash)
$(call $(1)_output,$(ZSHDIR)/_bpfprof,cat user/cli/completion.zsh)
$(call $(1)_output,$(UNITDIR)/bpfprof@.service,sed 's|/usr/local/bin/|$(BINDIR)/|' docs/bpfprof@.service)
$(call $(1)_files,$(DATADIR)/bpfprof/examples,$(wildcard docs/examples/*.stp),755)
$(call $(1)_files,$(DATADIR)/bpfprof/examples,$(wildcard docs/examples/*.c))
$(call $(1)_files,$(DOCDIR),$(wildcard docs/*.md docs/*.png))
$(call $(1)_links,$(DOCDIR),examples,"$$(realpath -ms --relative-to='$(DOCDIR)' '$(DATADIR)/bpfprof/examples')")
endef

# DIRECTORY, FILES, MODE
put_files = install -D -m $(or $(3),644) -t '$(DESTDIR)$(1)' $(2)
remove_files = for name in $(notdir $(2)); do rm -f '$(DESTDIR)$(1)'/$$name || exit; done
# DIRECTORY, NAMES, TARGET
put_links = for name in $(2); do ln -sfn $(3) '$(DESTDIR)$(1)'/$$name || exit; done
remove_links = $(remove_files)
# PATH, COMMAND
put_output = install -D -m 644 /dev/null '$(DESTDIR)$(1)' && $(2) > '$(DESTDIR)$(1)'
remove_output = rm -f '$(DESTDIR)$(1)'

refresh_loader_cache = $(if $(DESTDIR),,[ "$$(id -u)" != 0 ] || /sbin/ldconfig)

# Some shells leave the ~ in PREFIX=~/.local alone, and the files would land in the checkout.
DIRECTORY_VARIABLES := PREFIX BINDIR LIBDIR INCLUDEDIR DATADIR MANDIR DOCDIR BASHDIR ZSHDIR UNITDIR
misplaced = $(firstword $(if $(filter ~%,$(firstword $(DESTDIR))),DESTDIR) \
	$(foreach name,$(DIRECTORY_VARIABLES),$(if $(filter-out /%,$(firstword $($(name)))),$(name))))
check_directories = $(if $(misplaced),$(error $(misplaced)=$($(misplaced)) is not an absolute path; \
	start it with / or $$HOME))

install-library: library
	$(check_directories)
	$(call library_layout,put)

install: install-library $(BUILD)/bpfprof man
	$(call program_layout,put)
	echo "installed in $(DESTDIR)$(PREFIX)"

# Directories that other programs share stay, as does one in which the user has kept a file.
uninstall:
	$(check_directories)
	$(call library_layout,remove)
	$(call program_layout,remove)
	for directory in '$(DESTDIR)$(DATADIR)'/bpfprof/examples '$(DESTDIR)$(DATADIR)'/bpfprof \
		'$(DESTDIR)$(DOCDIR)'; do \
		[ ! -d "$$directory" ] || rmdir --ignore-fail-on-non-empty "$$directory"; \
	done

deb: $(BUILD)/bpfprof library man
	MAKE='$(MAKE)' scripts/package/make-deb $(BUILD) $(VERSION)
