/* TCP has no SO_PEERCRED, but the kernel lists the peer's own socket with its owner. */
#include "tracy/peer.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <string.h>

#include "base/memory.h"

/* How the table of IPv6 sockets starts an IPv4 address. */
#define MAPPED_PREFIX "0000000000000000FFFF0000"

enum {
	/* After the state: the queues, the timer and the retransmissions. */
	FIELDS_BEFORE_USER = 3,
};

static bool find_in_table(const char *path, const char *prefix, const struct sockaddr_in *peer,
			  const struct sockaddr_in *own, uid_t *user)
{
	AUTO_FREE char *wanted =
		must_format(": %s%08X:%04X %s%08X:%04X %02X", prefix, peer->sin_addr.s_addr,
			    ntohs(peer->sin_port), prefix, own->sin_addr.s_addr,
			    ntohs(own->sin_port), TCP_ESTABLISHED);
	FILE *table = fopen(path, "re");
	const char *field = NULL;
	char line[256];

	if (!table)
		return false;
	while (!field && fgets(line, sizeof(line), table))
		field = strstr(line, wanted);
	fclose(table);
	if (field)
		field += strlen(wanted);
	for (int skipped = 0; field && skipped < FIELDS_BEFORE_USER; skipped++)
		field = strchr(field + 1, ' ');
	if (field)
		*user = strtoul(field, NULL, 10);
	return field;
}

bool peer_find_user(int fd, uid_t *user)
{
	struct sockaddr_in peer = { 0 };
	struct sockaddr_in own = { 0 };

	if (getpeername(fd, (void *)&peer, &(socklen_t){ sizeof(peer) }) ||
	    getsockname(fd, (void *)&own, &(socklen_t){ sizeof(own) }))
		return false;
	return find_in_table("/proc/net/tcp", "", &peer, &own, user) ||
	       find_in_table("/proc/net/tcp6", MAPPED_PREFIX, &peer, &own, user);
}
