/* The tracer whose ring is shared with the bpfprof that launched this program. Both functions need
 * the controller's lock. */
#pragma once

/* Warns if it fails. It does not wait for the recorder. */
void recorder_link_open(void);

void recorder_link_close(void);
