bpfprof-functions(7)

# NAME

bpfprof-functions - the functions and aliases that bpfprof's scripts can use

# DESCRIPTION

; all of script-library.md

# SEE ALSO

*bpfprof*(1), *bpfprof-script*(7), *bpfprof-probes*(7)

A name that ends in .md is a page in _share/doc/bpfprof_, under the prefix that bpfprof is
installed in. The examples are in _share/bpfprof/examples_.
