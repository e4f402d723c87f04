/* The static libelf and libdw of elfutils 0.192, which Debian 13 has, call these and lack them.
 * They are POSIX's binary trees; each of ours is used by one thread at a time, so none is locked.
 */
#include <search.h>
#include <stddef.h>

typedef int compare_keys(const void *, const void *);

/* elfutils passes a struct that starts with the root. */
void eu_search_tree_init(void **root);
void eu_search_tree_fini(void **root, void (*free_key)(void *));
void *eu_tsearch(const void *key, void **root, compare_keys *compare);
void *eu_tfind(const void *key, void **root, compare_keys *compare);
void *eu_tdelete(const void *key, void **root, compare_keys *compare);

void eu_search_tree_init(void **root)
{
	*root = NULL;
}

void eu_search_tree_fini(void **root, void (*free_key)(void *))
{
	tdestroy(*root, free_key);
	*root = NULL;
}

void *eu_tsearch(const void *key, void **root, compare_keys *compare)
{
	return tsearch(key, root, compare);
}

void *eu_tfind(const void *key, void **root, compare_keys *compare)
{
	return tfind(key, root, compare);
}

void *eu_tdelete(const void *key, void **root, compare_keys *compare)
{
	return tdelete(key, root, compare);
}
