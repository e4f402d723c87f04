/* coroutine: holds on a coroutine's stack, right below shared memory that it has never touched. */
#include <sys/mman.h>
#include <ucontext.h>

#include "work.h"

enum {
	STACK_BYTES = 64 << 10,
	SHARED_BYTES = 1 << 20,
};

FRAME void parked(void)
{
	hold();
	_exit(0);
}

int main(void)
{
	int access = PROT_READ | PROT_WRITE;
	char *stack =
		mmap(NULL, STACK_BYTES + SHARED_BYTES, access, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	ucontext_t context;

	must(mmap(stack + STACK_BYTES, SHARED_BYTES, access, MAP_SHARED | MAP_ANONYMOUS | MAP_FIXED,
		  -1, 0) != MAP_FAILED,
	     "mmap");
	getcontext(&context);
	context.uc_stack = (stack_t){ .ss_sp = stack, .ss_size = STACK_BYTES };
	makecontext(&context, parked, 0);
	return setcontext(&context);
}
