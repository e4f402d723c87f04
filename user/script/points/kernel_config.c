/* The running kernel's build options. */
#include <zlib.h>

#include "script/points/family.h"

enum {
	READ_BYTES = 64 << 10,
	USUAL_TICK_HZ = 250,
};

/* Also reads uncompressed files. */
static bool read_compressed(const char *path, struct buffer *text)
{
	gzFile file = gzopen(path, "rbe");
	int length;

	if (!file)
		return false;
	do {
		vector_reserve(text, text->count + READ_BYTES);
		length = gzread(file, text->items + text->count, READ_BYTES);
		text->count += MAX(length, 0);
	} while (length > 0);
	gzclose(file);
	return true;
}

static void load_config(struct points *points)
{
	AUTO_FREE char *path = must_format("/boot/config-%s", points->environment.kernel_release);

	buffer_printf(&points->config, "\n");
	if (read_compressed("/proc/config.gz", &points->config) ||
	    read_compressed(path, &points->config))
		return;
	buffer_printf(&points->config, "CONFIG_64BIT=y\n");
	warnf(points->warner,
	      "neither /proc/config.gz nor %s can be read, so the kernel's options count as unset, "
	      "and its tick as 250 Hz",
	      path);
}

const char *kernel_config_value(struct points *points, const char *option)
{
	AUTO_FREE char *start = must_format("\n%s=", option);
	const char *value;

	if (!points->config.count)
		load_config(points);
	value = strstr(buffer_text(&points->config), start);
	if (!value)
		return "";
	value += strlen(start);
	value += *value == '"';
	return arena_copy(&points->arena, value, strcspn(value, "\"\n"));
}

uint64_t kernel_tick_hz(struct points *points)
{
	uint64_t hz = strtoull(kernel_config_value(points, "CONFIG_HZ"), NULL, 10);

	return hz ? hz : USUAL_TICK_HZ;
}
