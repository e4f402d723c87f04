#include "base/file_access.h"

#include <stdbool.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#define ACL_ATTRIBUTE "system.posix_acl_access"

enum {
	CLASS_BITS = 3,
};

/* The group and other permission bits that a file owned by `group` can have without granting more
 * access than `path` does. With an ACL the group bits are only a mask, and do not say who has
 * access. */
static mode_t shared_bits(const char *path, gid_t group, bool has_acl)
{
	bool is_input = !strcmp(path, "-");
	struct stat status;
	mode_t everyone;

	if ((is_input ? fstat(STDIN_FILENO, &status) : stat(path, &status)) ||
	    !S_ISREG(status.st_mode) ||
	    (is_input ? fgetxattr(STDIN_FILENO, ACL_ATTRIBUTE, NULL, 0)
		      : getxattr(path, ACL_ATTRIBUTE, NULL, 0)) > 0)
		return 0;
	if (status.st_gid == group && !has_acl)
		return status.st_mode & (S_IRWXG | S_IRWXO);
	everyone = status.st_mode & status.st_mode >> CLASS_BITS & S_IRWXO;
	return everyone << CLASS_BITS | everyone;
}

void file_limit_access(int fd, unsigned mode, const char *const *paths, size_t count)
{
	bool has_acl = fgetxattr(fd, ACL_ATTRIBUTE, NULL, 0) > 0;
	struct stat status;

	if (fstat(fd, &status))
		return;
	for (size_t index = 0; index < count; index++)
		mode &= S_IRWXU | shared_bits(paths[index], status.st_gid, has_acl);
	fchmod(fd, mode);
}

unsigned file_default_mode(void)
{
	mode_t mask = umask(S_IRWXG | S_IRWXO);

	umask(mask);
	return DEFFILEMODE & ~mask;
}
