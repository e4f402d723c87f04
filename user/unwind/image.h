/* A file that is mapped as code, shared by every address space that maps it. */
#pragma once

#include "binary/symbols.h"
#include "unwind/table.h"

/* Of the kernel's mappings that run a probed instruction, and catch a return. */
#define UPROBES_PATH_START "[uprobes"

enum image_kind {
	IMAGE_ELF,
	/* A file that could not be opened, or is not ELF. */
	IMAGE_UNREAD,
	IMAGE_ANONYMOUS,
};

struct image {
	enum image_kind kind;
	char *path;
	struct build_id build_id;
	/* Tells images apart where there is no build id. */
	uint64_t digest;
	/* How many mappings use it. Its owner may free it when there are none. */
	uint32_t references;
	/* When its owner last saw it in use. */
	uint64_t last_seen;

	/* Held until it is loaded, so that the contents outlive the process and the path. */
	int fd;
	/* Why there is no file, if one was expected. */
	int open_error;
	VECTOR(GElf_Phdr) segments;

	/* The language runtime that it holds, or NULL. Its owner looks, once. */
	const struct runtime *runtime;
	bool is_runtime_known;
	/* A program, which is never unloaded, and not a library. */
	bool is_program;

	/* These are empty until image_load(). */
	bool loaded;
	struct symbol_table symbols;
	struct unwind_table table;
	/* The addresses of its Go code. */
	uint64_t go_start;
	uint64_t go_end;

	/* The table's pages in the BPF map; `height` is 0 while it is not loaded. */
	struct {
		uint32_t first_page;
		uint32_t page_count;
		uint32_t height;
	} uploaded;
};

/* Tells files apart that have no build id. `inode` is used if the file could not be opened. */
uint64_t image_digest_of(int fd, const char *path, uint64_t inode);

/* Takes over fd, which may be -1 for code whose file cannot be opened. */
struct image *image_new(const char *path, int fd, uint64_t digest);
struct image *image_new_anonymous(uint64_t digest);

/* Reads the symbols and builds the table. Call once. `root` is as for debug_file_open(). */
void image_load(struct image *image, struct rule_set *rules, int root);

/* The ELF virtual address of the first byte of a mapping. */
uint64_t image_address_of_offset(const struct image *image, uint64_t file_offset, uint64_t length);

/* The ELF virtual address at which the code ends; UINT64_MAX if that is not known. */
uint64_t image_code_end(const struct image *image);

struct image_function {
	uint64_t start;
	uint64_t end;
	/* As linked; empty if only the unwind data knows of the function. */
	const char *name;
};

/* Returns false if neither symbols nor unwind data cover the address. */
bool image_find_function(const struct image *image, uint64_t address,
			 struct image_function *function);

void image_free(struct image *image);
