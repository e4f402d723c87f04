/* The recorder for kernels before Linux 6.10. */
#include "bpf/recorder/programs.bpf.h"
