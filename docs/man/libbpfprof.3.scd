libbpfprof(3)

# NAME

libbpfprof - record a program's own zones, counters and function calls

# DESCRIPTION

; all of library.md but: How it works; Cost

# DECLARATIONS

Any thread may call any function. One that returns int gives 0 or a negative errno value. Strings
are copied, so they need only last for the call.

; declarations of user/lib/bpfprof.h

# SEE ALSO

*bpfprof*(1), *pkg-config*(1)

A name that ends in .md is a page in _share/doc/bpfprof_, under the prefix that bpfprof is
installed in. The examples are in _share/bpfprof/examples_.
