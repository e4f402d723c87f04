#include "target/invoker.h"

#include <errno.h>
#include <grp.h>
#include <pwd.h>
#include <unistd.h>

static bool read_id(const char *variable, unsigned *id)
{
	const char *text = getenv(variable);
	char *end = NULL;
	unsigned long value = text ? strtoul(text, &end, 10) : 0;

	*id = value;
	return text && end != text && !*end && value < (unsigned)-1;
}

static void find_groups(struct invoker *invoker)
{
	int count = 0;

	while (getgrouplist(invoker->name, invoker->gid, invoker->groups.items, &count) < 0)
		vector_reserve(&invoker->groups, (size_t)count);
	invoker->groups.count = count;
}

void invoker_find(struct invoker *invoker)
{
	const struct passwd *entry;
	uid_t uid;
	gid_t gid;

	*invoker = (struct invoker){ 0 };
	if (getuid() || !read_id("SUDO_UID", &uid) || !read_id("SUDO_GID", &gid) || !uid)
		return;
	*invoker = (struct invoker){ .known = true, .uid = uid, .gid = gid };
	entry = getpwuid(uid);
	if (!entry)
		return;
	invoker->name = must_strdup(entry->pw_name);
	invoker->home = must_strdup(entry->pw_dir);
	find_groups(invoker);
}

int invoker_become(const struct invoker *invoker)
{
	if (setgroups(invoker->groups.count, invoker->groups.items) || setgid(invoker->gid) ||
	    setuid(invoker->uid))
		return -errno;
	if (invoker->name &&
	    (setenv("HOME", invoker->home, 1) || setenv("USER", invoker->name, 1) ||
	     setenv("LOGNAME", invoker->name, 1)))
		return -errno;
	return 0;
}

void invoker_free(struct invoker *invoker)
{
	vector_free(&invoker->groups);
	free(invoker->name);
	free(invoker->home);
}
