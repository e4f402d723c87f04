bpfprof(1)

# NAME

bpfprof - profile and trace programs with eBPF

# SYNOPSIS

*bpfprof* [*record*] _TARGET_ [_OPTION_...]++
*bpfprof* _FILE_.stp|*-e* _SCRIPT_ [_OPTION_...] [_ARGUMENT_...]++
*bpfprof* _COMMAND_ [_ARGUMENT_...]++
*bpfprof* [_COMMAND_] *--help*++
*bpfprof* *--version*

# DESCRIPTION

bpfprof tells where a program's time went: running, waiting, and waiting for whom. Stacks are whole
on stock binaries without frame pointers. A recording needs Linux 6.1 or later, and writes one
capture file, which the other commands read on any machine, without root and without the binaries.
Their _FILE_ is *bpfprof.data* unless one is named.

bpfprof also runs scripts in SystemTap's language; see *bpfprof-script*(7).

# COMMANDS

; commands

; from recording.md: Targets; A launched command; Exit status; Privilege

# ENVIRONMENT

*BPFPROF_DEBUG*
	If set, libbpf's messages and the verifier's log are shown.

*BROWSER*
	What *view* opens its page with, in place of *xdg-open*(1).

*COLUMNS*, *NO_COLOR*, *TERM*
	The width of a report, and whether it has colour.

*DEBUGINFOD_URLS*
	Servers to ask for debug files. None is asked if it is empty.

*SUDO_UID*, *SUDO_GID*
	Who runs a launched command, and owns what bpfprof writes.

*TMPDIR*
	Where reading a long or piped capture keeps a scratch file, in place of /var/tmp.

*TRACY_PORT*
	The default of *--port*.

# FILES

_bpfprof.data_, _bpfprof.data.old_
	The last capture, and the one before it.

These are under the prefix that bpfprof is installed in, such as _/usr_:

_share/doc/bpfprof/_
	The whole manual. A name that ends in .md is one of its pages.

_share/bpfprof/examples/_
	Scripts to start from, and programs that use the library.

_lib/systemd/system/bpfprof@.service_
	Keeps the last hour of any service: *systemctl enable --now bpfprof@nginx*.

# SEE ALSO

*bpfprof-script*(7), *bpfprof-probes*(7), *bpfprof-functions*(7), *libbpfprof*(3), *perf*(1)
