/* For about 60 ms after a tracer detaches, as an earlier bpfprof just may have, the next attachment
 * to any idle tracepoint waits for a grace period or two. An empty program takes that wait, in a
 * thread, while the real ones are verified. If it cannot, they merely wait themselves. */
#pragma once

struct early_attach;

struct early_attach *early_attach_start(void);

/* Detaching starts the kernel's clock anew, so call this only when the real programs are done. */
void early_attach_free(struct early_attach *early);
