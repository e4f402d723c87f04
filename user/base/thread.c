#include "base/thread.h"

#include <string.h>

int thread_start(pthread_t *thread, const char *name, size_t stack_bytes, void *(*run)(void *),
		 void *context, struct error *err)
{
	pthread_attr_t attributes;
	int code;

	pthread_attr_init(&attributes);
	if (stack_bytes)
		pthread_attr_setstacksize(&attributes, stack_bytes);
	code = pthread_create(thread, &attributes, run, context);
	pthread_attr_destroy(&attributes);
	if (code)
		return error_set(err, code, "cannot start a thread: %s\n  check ulimit -u",
				 strerror(code));
	pthread_setname_np(*thread, name);
	return 0;
}
