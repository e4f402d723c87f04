/* Who is at the other end of a TCP connection within this machine. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* For an IPv4 socket. False if the peer is elsewhere, or has closed its end. */
bool peer_find_user(int fd, uid_t *user);
