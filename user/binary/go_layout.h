/* Where Go's runtime keeps what a walk needs. The offsets change between versions, so they are read
 * from the program's type descriptors, which stripping leaves. */
#pragma once

#include "binary/go_table.h"

struct go_layout {
	uint16_t m_curg;
	uint16_t g_sched_bp;
	uint16_t g_goid;
	uint16_t g_labels;
};

/* Returns false if the descriptors are missing, or not as expected. */
bool go_layout_read(struct go_layout *layout, const struct go_table *table);
