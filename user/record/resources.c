#include "record/resources.h"

#include <arpa/inet.h>

#include "base/text.h"
#include "capture/finding.h"

/* Both are for one segment of a capture. */
enum {
	MOST_RESOURCES_OF_A_KIND = 4096,
	MOST_CONNECTIONS_OF_A_SERVER = 64,
};

struct described_file {
	uint64_t resource;
	const char *kind;
	/* NULL if it has none. */
	char *name;
	/* Of a connection: the same, without the client's end. */
	char *folded_name;
	/* In the catalog; 0 until it is needed. */
	uint32_t number;
};

static char *path_of(const struct description_record *record)
{
	struct buffer path = { 0 };

	if (!record->text_bytes)
		return NULL;
	if (record->type == FILE_AT_LONG_PATH)
		buffer_printf(&path, "…");
	for (size_t end = record->text_bytes; end;) {
		const char *before = memrchr(record->text, 0, end - 1);
		size_t start = before ? before + 1 - record->text : 0;

		buffer_printf(&path, "/%s", record->text + start);
		end = start;
	}
	return buffer_text(&path);
}

static char *unix_name_of(const struct description_record *record)
{
	bool is_abstract = record->text_bytes && !*record->text;

	if (!record->text_bytes)
		return must_format("unix socket:[%llu]", record->inode);
	return must_format("unix %s%.*s", is_abstract ? "@" : "", record->text_bytes - is_abstract,
			   record->text + is_abstract);
}

static char *end_of(int family, const uint8_t *bytes, unsigned port)
{
	struct in6_addr address;
	char text[INET6_ADDRSTRLEN] = "";

	memcpy(&address, bytes, sizeof(address));
	if (family == AF_INET6 && IN6_IS_ADDR_V4MAPPED(&address)) {
		family = AF_INET;
		bytes += sizeof(address) - sizeof(struct in_addr);
	}
	inet_ntop(family, bytes, text, sizeof(text));
	return family == AF_INET ? must_format("%s:%u", text, port)
				 : must_format("[%s]:%u", text, port);
}

static void describe_socket(struct described_file *file, const struct description_record *record)
{
	bool is_internet = record->family == AF_INET || record->family == AF_INET6;
	AUTO_FREE char *local = NULL;
	AUTO_FREE char *remote = NULL;

	if (!is_internet || (record->protocol != IPPROTO_TCP && record->protocol != IPPROTO_UDP)) {
		file->kind = "socket";
		file->name = must_format("socket:[%llu]", record->inode);
		return;
	}
	file->kind = record->protocol == IPPROTO_TCP ? KIND_TCP : KIND_UDP;
	local = end_of(record->family, record->local_address, record->local_port);
	if (!record->remote_port) {
		file->name = must_format("%s %s", file->kind, local);
		return;
	}
	remote = end_of(record->family, record->remote_address, ntohs(record->remote_port));
	file->name = must_format("%s %s → %s", file->kind, local, remote);
	file->folded_name = must_format("%s %s → %s", file->kind, record->is_server ? local : "*",
					record->is_server ? "*" : remote);
}

static void clear_file(struct described_file *file)
{
	free(file->name);
	free(file->folded_name);
	*file = (struct described_file){ 0 };
}

static struct described_file *slot_of(struct resource_namer *namer, uint16_t producer,
				      uint64_t resource)
{
	size_t index = producer == PRODUCER_ITERATOR ? 0 : producer + 1U;

	vector_extend_to(&namer->producers, index + 1);
	if (!namer->producers.items[index])
		namer->producers.items[index] =
			must_calloc(DESCRIPTION_SLOTS, sizeof(struct described_file));
	return &namer->producers.items[index][resource % DESCRIPTION_SLOTS];
}

void resource_namer_describe(struct resource_namer *namer, const struct description_record *record)
{
	struct described_file *file = slot_of(namer, record->header.producer, record->resource);

	clear_file(file);
	file->resource = record->resource;
	switch (record->type) {
	case FILE_ANONYMOUS:
		file->kind = KIND_EVENT;
		file->name = record->text_bytes ? must_strdup(record->text) : NULL;
		break;
	case FILE_PIPE:
		file->kind = KIND_PIPE;
		file->name = must_format("pipe:[%llu]", record->inode);
		break;
	case FILE_UNIX_SOCKET:
		file->kind = KIND_UNIX;
		file->name = unix_name_of(record);
		break;
	case FILE_OTHER_SOCKET:
		describe_socket(file, record);
		break;
	default:
		file->kind = "file";
		file->name = path_of(record);
	}
}

/* Whether the name is among the first `most` of its group. */
static bool admit(struct resource_namer *namer, const char *group, const char *name, size_t most)
{
	uint64_t group_key = hash_bytes(group, strlen(group), 0);
	uint64_t key = hash_bytes(name, strlen(name), group_key);

	if (hash_map_get(&namer->admitted, key))
		return true;
	if (hash_map_get(&namer->counts, group_key) == most)
		return false;
	hash_map_add(&namer->counts, group_key, 1);
	hash_map_set(&namer->admitted, key, true);
	return true;
}

uint32_t resource_namer_add(struct resource_namer *namer, const char *kind, const char *name)
{
	return catalog_add_resource(
		namer->catalog, kind,
		admit(namer, kind, name, MOST_RESOURCES_OF_A_KIND) ? name : OTHER_RESOURCES);
}

/* Server ends have a limit of their own, so that connections cannot crowd them out. */
static uint32_t add_connection(struct resource_namer *namer, const struct described_file *file)
{
	const char *name = OTHER_RESOURCES;

	if (admit(namer, "server ends", file->folded_name, MOST_RESOURCES_OF_A_KIND))
		name = admit(namer, file->folded_name, file->name, MOST_CONNECTIONS_OF_A_SERVER) &&
				       admit(namer, file->kind, file->name,
					     MOST_RESOURCES_OF_A_KIND)
			       ? file->name
			       : file->folded_name;
	return catalog_add_resource(namer->catalog, file->kind, name);
}

static bool is_handling_fault(const struct catalog *catalog, uint32_t stack)
{
	for (uint32_t user = stack_user_part(catalog, stack); stack != user;
	     stack = stack_caller(catalog, stack)) {
		if (strstr(frame_name(catalog, stack_leaf(catalog, stack)), "handle_mm_fault"))
			return true;
	}
	return false;
}

/* A fault inside a system call is not on that call's resource. Outside of one, the kernel stack may
 * still hold an earlier fault. */
static bool is_of_this_wait(struct resource_namer *namer, const struct event *event)
{
	if (event->type == EVENT_WAKE)
		return true;
	if (event->syscall == SYSCALL_NONE)
		return is_handling_fault(namer->catalog, event->stack);
	return wait_classifier_kind_of_stack(&namer->classifier, event->stack) != WAIT_PAGE_FAULT;
}

static uint32_t name_file(struct resource_namer *namer, const struct stack_record *record)
{
	struct described_file *file = slot_of(namer, record->header.producer, record->resource);

	if (file->resource != record->resource || !file->name)
		return 0;
	if (!file->number)
		file->number = file->folded_name
				       ? add_connection(namer, file)
				       : resource_namer_add(namer, file->kind, file->name);
	return file->number;
}

static uint32_t name_lock(struct resource_namer *namer, const struct process_code *code,
			  uint64_t address)
{
	struct recent_lock *recent =
		&namer->recent_locks[hash_bytes(&address, sizeof(address), code->version) %
				     RECENT_LOCKS];
	const struct side_runtime *side = process_interpreter_of_futex(&code->interpreter, address);
	struct lock_name lock;

	if (side)
		return resource_namer_add(namer, side->lock_kind, side->lock_name);
	if (recent->number && recent->address == address && recent->version == code->version)
		return recent->number;
	lock = lock_names_describe(&namer->locks, code, address);
	*recent = (struct recent_lock){ address, code->version,
					resource_namer_add(namer, lock.kind, lock.name) };
	free(lock.name);
	return recent->number;
}

uint32_t resource_namer_name(struct resource_namer *namer, const struct stack_record *record,
			     const struct event *event, const struct process_code *code)
{
	enum resource_class class = record->resource >> RESOURCE_CLASS_SHIFT;

	if (!is_of_this_wait(namer, event))
		return 0;
	if (class == ON_FILE)
		return name_file(namer, record);
	if (class == ON_FUTEX)
		return name_lock(namer, code, record->resource & RESOURCE_VALUE_MASK);
	if (event->other && event->other->process->parent_id == event->thread->process->id)
		return resource_namer_add(namer, KIND_CHILD, text_or_unnamed(event->other->name));
	return 0;
}

void resource_namer_forget(struct resource_namer *namer)
{
	vector_for_each(files, &namer->producers) {
		for (size_t slot = 0; *files && slot < DESCRIPTION_SLOTS; slot++)
			(*files)[slot].number = 0;
	}
	memset(namer->recent_locks, 0, sizeof(namer->recent_locks));
	lock_names_free(&namer->locks);
	hash_map_free(&namer->admitted);
	hash_map_free(&namer->counts);
	wait_classifier_free(&namer->classifier);
}

void resource_namer_free(struct resource_namer *namer)
{
	resource_namer_forget(namer);
	vector_for_each(files, &namer->producers) {
		for (size_t slot = 0; *files && slot < DESCRIPTION_SLOTS; slot++)
			clear_file(&(*files)[slot]);
		free(*files);
	}
	vector_free(&namer->producers);
}
