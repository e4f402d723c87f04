#pragma once

#define BPFPROF_VERSION "0.1.0"

#ifdef __x86_64__
#define BPFPROF_ARCH "x86_64"
#else
#define BPFPROF_ARCH "aarch64"
#endif
