#include "binary/jit_dump.h"

#include <sys/stat.h>

#include "base/clock.h"
#include "base/file.h"

#define MAX_LEAD_NS (60 * NS_PER_SECOND)

enum {
	MAGIC = 0x4a695444,
	CODE_LOAD = 0,
	CODE_MOVE = 1,
	MAX_NAME_BYTES = 4096,
};

struct file_header {
	uint32_t magic;
	uint32_t version;
	uint32_t size;
};

struct record {
	uint32_t type;
	uint32_t size;
	uint64_t time;
	uint32_t pid;
	uint32_t tid;
	uint64_t address;
	union {
		struct {
			uint64_t code_address;
			uint64_t code_size;
			uint64_t index;
			char name[MAX_NAME_BYTES];
		} load;
		struct {
			uint64_t old_address;
			uint64_t new_address;
			uint64_t code_size;
		} move;
	};
};

static void add_record(struct jit_map *map, struct record *record)
{
	const struct jit_function *moved;
	AUTO_FREE char *name = NULL;

	if (record->type == CODE_LOAD) {
		record->load.name[MAX_NAME_BYTES - 1] = 0;
		jit_map_add(map, record->load.code_address, record->load.code_size,
			    record->load.name);
	} else if (record->type == CODE_MOVE &&
		   (moved = jit_map_find(map, record->move.old_address))) {
		name = must_strdup(moved->name);
		jit_map_add(map, record->move.new_address, record->move.code_size, name);
	}
}

size_t jit_dump_read(struct jit_dump *dump, int fd, uint64_t time, size_t max_records,
		     struct jit_map *map)
{
	const size_t header_bytes = offsetof(struct record, pid);
	struct file_header header;
	struct stat status;
	size_t taken = 0;

	dump->next_time = 0;
	if (fstat(fd, &status))
		return 0;
	if (!dump->offset && !dump->is_broken && !file_read_at(fd, &header, sizeof(header), 0)) {
		dump->is_broken = header.magic != MAGIC || header.size < sizeof(header);
		dump->offset = header.size;
	}
	while (dump->offset && !dump->is_broken && taken < max_records &&
	       dump->offset + header_bytes <= (uint64_t)status.st_size) {
		uint64_t left = status.st_size - dump->offset;
		struct record record = { 0 };

		if (file_read_at(fd, &record, MIN(left, sizeof(record)), dump->offset) ||
		    record.size > left)
			break;
		dump->is_broken = record.size < header_bytes;
		/* A time that is far ahead is another clock's. */
		if (record.time > time && record.time - time < MAX_LEAD_NS) {
			dump->next_time = record.time;
			break;
		}
		if (record.size < sizeof(record))
			memset((char *)&record + MAX(record.size, header_bytes), 0,
			       sizeof(record) - MAX(record.size, header_bytes));
		if (!dump->is_broken)
			add_record(map, &record);
		dump->offset += record.size;
		taken++;
	}
	return taken;
}
