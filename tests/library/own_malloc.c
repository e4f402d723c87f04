/* Built with -finstrument-functions, malloc too, whose lock is not recursive. */
#include "scenario.h"

/* NOLINTBEGIN(bugprone-reserved-identifier, readability-inconsistent-declaration-parameter-name) */
void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *memory, size_t size);
void __libc_free(void *memory);

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

__attribute__((noinline)) static void *unlocked(void *memory)
{
	pthread_mutex_unlock(&lock);
	return memory;
}

void *malloc(size_t size)
{
	pthread_mutex_lock(&lock);
	return unlocked(__libc_malloc(size));
}

void *calloc(size_t count, size_t size)
{
	pthread_mutex_lock(&lock);
	return unlocked(__libc_calloc(count, size));
}

void *realloc(void *memory, size_t size)
{
	pthread_mutex_lock(&lock);
	return unlocked(__libc_realloc(memory, size));
}

void free(void *memory)
{
	pthread_mutex_lock(&lock);
	__libc_free(memory);
	unlocked(NULL);
}
/* NOLINTEND(bugprone-reserved-identifier, readability-inconsistent-declaration-parameter-name) */

UNTRACED static void *allocate(void *unused)
{
	void *volatile memory = malloc(1);

	free(memory);
	return unused;
}

APART static void flush_from_traced_code(void)
{
	CHECK(!bpfprof_clear());
	pthread_join(start_thread(allocate, NULL), NULL);
	CHECK(!bpfprof_stop(NULL));
}

int main(void)
{
	flush_from_traced_code();
	return 0;
}
