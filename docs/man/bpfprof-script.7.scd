bpfprof-script(7)

# NAME

bpfprof-script - the language of bpfprof's scripts

# DESCRIPTION

; all of script-language.md

; all of script-runtime.md but: How scripts run; Cost

# SEE ALSO

*bpfprof*(1), *bpfprof-probes*(7), *bpfprof-functions*(7)

A name that ends in .md is a page in _share/doc/bpfprof_, under the prefix that bpfprof is
installed in. The examples are in _share/bpfprof/examples_.
