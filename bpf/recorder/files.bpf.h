/* Identifies an open file by a hash, and describes it to user space when that hash is new. */
#pragma once

#include "bpf/abi/resources.h"
#include "bpf/stack/kernel_word.bpf.h"
#include "bpf/transport/ring.bpf.h"

#define FIELD_AT(type, address, field) ((address) + bpf_core_field_offset(struct type, field))
/* Cast it to read a narrower field. */
#define FIELD(type, address, field) kernel_word(FIELD_AT(type, address, field))

enum {
	MAX_NAME_BYTES = 256,
	MAX_SOCKET_PATH_BYTES = 108,
};

struct resource_work {
	/* The waiting task and its pt_regs, as plain numbers. */
	__u64 task;
	__u64 registers;
	/* An address in the tracepoint's frame, and how far above it a poll table last lay. */
	__u64 frame;
	__u64 poll_table_offset;
	/* What the functions found: a resource's word, and an address on the kernel stack. */
	__u64 resource;
	__u64 found;
	/* Where the walk up a path is. */
	__u64 dentry;
	__u64 mount;
	__u64 described[DESCRIPTION_SLOTS];
	struct description_record description;
	/* Room for a name that starts at the text's end. */
	char spare[MAX_NAME_BYTES];
};

/* The second is the task iterator's, which the scheduler's programs may interrupt. */
struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 2);
	__type(key, __u32);
	__type(value, struct resource_work);
} resource_work SEC(".maps");

static __always_inline struct resource_work *start_resource_work(struct task_struct *task,
								 __u16 producer)
{
	__u32 index = producer == PRODUCER_ITERATOR;
	struct resource_work *work = bpf_map_lookup_elem(&resource_work, &index);

	if (work) {
		work->task = (__u64)task;
		work->resource = 0;
		work->description.header.producer = producer;
	}
	return work;
}

/* Returns false if the text is full. */
__noinline int add_dentry_name(struct resource_work *work, __u64 dentry)
{
	__u64 used;
	long length;

	if (!work)
		return false;
	used = work->description.text_bytes;
	barrier_var(used);
	if (used >= DESCRIPTION_TEXT_BYTES)
		return false;
	length = bpf_probe_read_kernel_str(work->description.text + used, MAX_NAME_BYTES,
					   (void *)FIELD(dentry, dentry, d_name.name));
	if (length <= 0 || used + length > DESCRIPTION_TEXT_BYTES)
		return false;
	work->description.text_bytes = used + length;
	return true;
}

/* Moves up one name or one mount, as far as the task's own root. Returns whether to stop. */
__noinline int climb_path(struct resource_work *work)
{
	__u64 dentry;
	__u64 above;
	__u64 mount;
	__u64 fs;

	if (!work)
		return true;
	fs = FIELD(task_struct, work->task, fs);
	dentry = work->dentry;
	mount = work->mount;
	if (dentry == FIELD(fs_struct, fs, root.dentry) &&
	    FIELD_AT(mount, mount, mnt) == FIELD(fs_struct, fs, root.mnt)) {
		work->description.type = FILE_AT_PATH;
		return true;
	}
	if (dentry == FIELD(mount, mount, mnt.mnt_root)) {
		above = FIELD(mount, mount, mnt_parent);
		work->dentry = FIELD(mount, mount, mnt_mountpoint);
		work->mount = above;
		if (above == mount)
			work->description.type = FILE_AT_PATH;
		return above == mount;
	}
	if (!add_dentry_name(work, dentry))
		return true;
	work->dentry = FIELD(dentry, dentry, d_parent);
	/* A file in no directory, such as a memfd. */
	if (work->dentry == dentry)
		work->description.type = FILE_AT_PATH;
	return work->dentry == dentry;
}

struct work_context {
	struct resource_work *work;
};

static long take_path_step(__u32 index __attribute__((unused)), struct work_context *context)
{
	return climb_path(context->work) ? 1 : 0;
}

static __always_inline __u64 sock_of(__u64 file)
{
	return FIELD(socket, FIELD(file, file, private_data), sk);
}

static __always_inline void describe_unix_socket(struct description_record *record, __u64 sock)
{
	__u64 address = FIELD(unix_sock, sock, addr);
	__u64 peer = FIELD(unix_sock, sock, peer);
	__u64 length;

	record->type = FILE_UNIX_SOCKET;
	if (!address && peer)
		address = FIELD(unix_sock, peer, addr);
	if (!address)
		return;
	length = (__u32)FIELD(unix_address, address, len) - sizeof(record->family);
	barrier_var(length);
	if (length <= MAX_SOCKET_PATH_BYTES &&
	    !bpf_probe_read_kernel(
		    record->text, length,
		    (void *)(FIELD_AT(unix_address, address, name) + sizeof(record->family))))
		record->text_bytes = length;
}

__noinline int describe_socket(struct description_record *record, __u64 sock)
{
	if (!record)
		return 0;
	record->type = FILE_OTHER_SOCKET;
	record->family = FIELD(sock_common, sock, skc_family);
	record->protocol = FIELD(sock, sock, sk_protocol);
	record->local_port = FIELD(sock_common, sock, skc_num);
	record->remote_port = FIELD(sock_common, sock, skc_dport);
	/* An accepted socket inherits its listener's. */
	record->is_server = FIELD(sock, sock, sk_max_ack_backlog);
	if (record->family == AF_UNIX) {
		describe_unix_socket(record, sock);
	} else if (record->family == AF_INET) {
		*(__u32 *)record->local_address = FIELD(sock_common, sock, skc_rcv_saddr);
		*(__u32 *)record->remote_address = FIELD(sock_common, sock, skc_daddr);
	} else if (record->family == AF_INET6 &&
		   bpf_core_field_exists(struct sock_common, skc_v6_daddr)) {
		bpf_probe_read_kernel(record->local_address, sizeof(record->local_address),
				      (void *)FIELD_AT(sock_common, sock, skc_v6_rcv_saddr));
		bpf_probe_read_kernel(record->remote_address, sizeof(record->remote_address),
				      (void *)FIELD_AT(sock_common, sock, skc_v6_daddr));
	}
	return 0;
}

static __always_inline bool is_socket(__u64 inode)
{
	return (FIELD(inode, inode, i_mode) & S_IFMT) == S_IFSOCK;
}

/* Of work->resource. Returns whether it was sent. */
__noinline int send_description(struct resource_work *work, __u64 file)
{
	struct work_context context = { work };
	__u64 inode = FIELD(file, file, f_inode);
	__u64 magic = FIELD(super_block, FIELD(inode, inode, i_sb), s_magic);
	struct description_record *record;
	void *ring_map;
	__u64 size;

	if (!work)
		return false;
	record = &work->description;
	ring_map = ring_of(record->header.producer);
	/* An event without its resource beats a lost event. */
	if (!ring_map || ring_used_bytes(ring_map) >= RING_BYTES / 2)
		return false;
	record->header.type = RECORD_DESCRIPTION;
	record->resource = work->resource;
	record->inode = FIELD(inode, inode, i_ino);
	record->text_bytes = 0;
	work->dentry = FIELD(file, file, f_path.dentry);
	if (magic == SOCKFS_MAGIC && is_socket(inode)) {
		describe_socket(record, sock_of(file));
	} else if (magic == PIPEFS_MAGIC) {
		record->type = FILE_PIPE;
	} else if (magic == ANON_INODE_FS_MAGIC) {
		record->type = FILE_ANONYMOUS;
		add_dentry_name(work, work->dentry);
	} else {
		record->type = FILE_AT_LONG_PATH;
		work->mount = FIELD(file, file, f_path.mnt) - FIELD_AT(mount, 0, mnt);
		bpf_loop(MAX_PATH_STEPS, take_path_step, &context, 0);
	}
	size = (offsetof(struct description_record, text) + record->text_bytes + 7) & ~7ULL;
	barrier_var(size);
	return size <= sizeof(*record) && ring_send(&record->header, size, false);
}

static __always_inline __u64 mix_identity(__u64 hash, __u64 word)
{
	hash = (hash ^ word) * 0x9e3779b97f4a7c15ULL;
	return hash ^ hash >> 32;
}

/* Sets work->resource. The hash covers what could change a description: the kernel reuses
 * addresses, a file may be renamed, and a socket connected. */
__noinline int identify_file(struct resource_work *work, __u64 file)
{
	__u64 inode;
	__u64 dentry;
	__u64 hash;
	__u64 slot;

	if (!work || !file)
		return 0;
	inode = FIELD(file, file, f_inode);
	dentry = FIELD(file, file, f_path.dentry);
	hash = mix_identity(inode, FIELD(inode, inode, i_ino));
	if (is_socket(inode)) {
		__u64 sock = sock_of(file);

		hash = mix_identity(hash, FIELD(sock_common, sock, skc_daddr));
		hash = mix_identity(hash, (__u32)FIELD(sock_common, sock, skc_dport));
	} else {
		hash = mix_identity(hash, FIELD(dentry, dentry, d_name.hash_len));
		/* Anonymous files share an inode, and their names have no hash. */
		hash = mix_identity(hash, kernel_word(FIELD(dentry, dentry, d_name.name)));
		hash = mix_identity(hash, FIELD(file, file, f_path.mnt));
	}
	work->resource = resource_word(ON_FILE, hash);
	slot = hash % DESCRIPTION_SLOTS;
	/* The iterator moves between CPUs, so it cannot tell what it has sent. */
	if (work->described[slot] == work->resource &&
	    work->description.header.producer != PRODUCER_ITERATOR)
		return 0;
	if (inode && send_description(work, file))
		work->described[slot] = work->resource;
	else
		work->resource = 0;
	return 0;
}
