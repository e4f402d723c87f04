#include "script/builtins/builtins.h"

#include "script/builtins/row.h"

const struct primitive *builtin_primitive(void *unused, size_t index)
{
	static const struct builtin *const tables[] = { control_builtins, task_builtins,
							text_builtins,    clock_builtins,
							name_builtins,    stack_builtins,
							constant_builtins };

	(void)unused;
	for (size_t table = 0; table < ARRAY_LENGTH(tables); table++) {
		for (const struct builtin *row = tables[table]; row->primitive.name; row++) {
			if (!index--)
				return &row->primitive;
		}
	}
	return NULL;
}
