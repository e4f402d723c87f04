bpfprof-probes(7)

# NAME

bpfprof-probes - running bpfprof's scripts, and their probe points

# DESCRIPTION

; all of script-probes.md

# SEE ALSO

*bpfprof*(1), *bpfprof-script*(7), *bpfprof-functions*(7)

A name that ends in .md is a page in _share/doc/bpfprof_, under the prefix that bpfprof is
installed in. The examples are in _share/bpfprof/examples_.
