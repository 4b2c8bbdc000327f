/*
 * The addresses of another process's sockets, from the kernel's tables. Taking a copy of the
 * descriptor would be quicker, but moves the socket into weft's network cgroup.
 */
#pragma once

#include <glib.h>

typedef struct {
    char *name;         /* as in "tcp:127.0.0.1:5432", which is the other end's if it has one */
    guint64 peer;       /* the inode of the other end, if that is on this machine and is known */
    gboolean is_remote; /* it is connected, and its other end is not in the same table */
} SocketFacts;

typedef struct Sockets Sockets;

Sockets *sockets_new(void);
void sockets_free(Sockets *sockets);

/*
 * NULL if it is not known. Tables are read again only as often as their size allows, so a new
 * socket may be known only later. The result lasts until the next call.
 */
const SocketFacts *sockets_find(Sockets *sockets, guint32 tid, int fd, guint64 inode);

/* SocketFacts by inode, from the text of /proc/net/tcp, udp6 or the like, or of /proc/net/unix. */
GHashTable *sockets_parse_internet(const char *protocol, const char *text);
GHashTable *sockets_parse_unix(const char *text);
