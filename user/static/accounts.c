/* Users and groups from /etc alone. glibc's own functions would load the machine's NSS modules. */
#include <grp.h>
#include <pwd.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

struct passwd *getpwuid(uid_t uid)
{
	FILE *file = fopen("/etc/passwd", "re");
	struct passwd *entry;

	if (!file)
		return NULL;
	do
		entry = fgetpwent(file);
	while (entry && entry->pw_uid != uid);
	fclose(file);
	return entry;
}

static bool has_member(const struct group *group, const char *user)
{
	for (char **member = group->gr_mem; *member; member++) {
		if (!strcmp(*member, user))
			return true;
	}
	return false;
}

int getgrouplist(const char *user, gid_t group, gid_t *groups, int *ngroups)
{
	FILE *file = fopen("/etc/group", "re");
	const struct group *entry;
	int capacity = *ngroups;
	int count = 1;

	if (capacity > 0)
		groups[0] = group;
	while (file && (entry = fgetgrent(file))) {
		if (entry->gr_gid == group || !has_member(entry, user))
			continue;
		if (count < capacity)
			groups[count] = entry->gr_gid;
		count++;
	}
	if (file)
		fclose(file);
	*ngroups = count;
	return count > capacity ? -1 : count;
}
