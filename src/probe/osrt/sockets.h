/* The channels and the name of a socket. */
#pragma once

#include <netinet/in.h>
#include <sys/un.h>

#include "probe/osrt/descriptors.h"

typedef struct {
    socklen_t size; /* 0 if there is no address */
    union {
        struct sockaddr plain;
        struct sockaddr_in v4;
        struct sockaddr_in6 v6;
        struct sockaddr_un local;
        char room[sizeof(struct sockaddr_un) + 2]; /* a path can always be ended */
    };
} SocketAddress;

/* From an argument of the program's, which may be bad. */
bool socket_read_address(SocketAddress *address, uintptr_t from, size_t size);

/* `peer` is where it has just been connected to, which the kernel may not tell yet, or NULL. */
void socket_identify(int fd, Descriptor *socket, const SocketAddress *peer);
/* Its server's address, since a client's own is only a number. `peer` is as above. */
uint64_t socket_name(int fd, const Descriptor *socket, const SocketAddress *peer);

/* Where a datagram to this address goes. A client's socket takes its name from that. */
Destination socket_aim(int fd, Descriptor *socket, SocketAddress *address, uint64_t now);

/* Returns the channels of the listener, if it is a stream's. */
Destination socket_before_connect(Descriptor *socket, SocketAddress *address);
void socket_after_connect(int fd, Descriptor *socket, SocketAddress *address, bool failed);
void socket_after_accept(int fd, const Descriptor *listener, uint64_t now);
