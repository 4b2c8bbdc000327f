/*
 * The two ends of an Internet connection find the same channels from their addresses. A Unix
 * connection has no addresses of its own: its channels are made from the client's inode, and
 * whoever accepts it notes that in a SocketLink.
 */
#include "probe/osrt/sockets.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/netlink.h>
#include <linux/rtnetlink.h>
#include <linux/sock_diag.h>
#include <linux/unix_diag.h>

#include "probe/osrt/file_access.h"
#include "probe/osrt/mappings.h"

typedef struct {
    HostAddress host; /* zeros for any */
    uint16_t port;
} Endpoint;

bool socket_read_address(SocketAddress *address, uintptr_t from, size_t size)
{
    bool is_read =
        from && size >= sizeof(sa_family_t) &&
        read_argument(address->room, from,
                      size = size < sizeof address->local ? size : sizeof address->local);
    address->size = is_read ? size : 0;
    return is_read;
}

static bool ask_address(long call, int fd, SocketAddress *address)
{
    address->size = sizeof address->local;
    if (system_call(call, fd, address->room, &address->size) != 0)
        address->size = 0;
    if (address->size > sizeof address->local)
        address->size = sizeof address->local;
    return address->size;
}

static int type_of(int fd)
{
    int type = 0;
    socklen_t size = sizeof type;
    system_call(SYS_getsockopt, fd, SOL_SOCKET, SO_TYPE, &type, &size);
    return type;
}

static bool is_internet(const SocketAddress *address)
{
    return (address->size >= sizeof address->v4 && address->plain.sa_family == AF_INET) ||
           (address->size >= offsetof(struct sockaddr_in6, sin6_scope_id) &&
            address->plain.sa_family == AF_INET6);
}

static bool has_unix_name(const SocketAddress *address)
{
    return address->size > sizeof(sa_family_t) && address->plain.sa_family == AF_UNIX;
}

static Endpoint endpoint_of(const SocketAddress *address)
{
    return (Endpoint){host_address_of(&address->plain), address->v4.sin_port};
}

static bool is_local(HostAddress host)
{
    for (uint32_t i = 0; i < weft_config->host_address_count; i++) {
        const HostAddress *own = &weft_config->host_addresses[i];
        if (own->words[0] == host.words[0] && own->words[1] == host.words[1])
            return true;
    }
    return host_address_is_own_everywhere(host);
}

static uint64_t mix_endpoint(uint64_t key, Endpoint endpoint)
{
    return key_mix(key_mix(key_mix(key, endpoint.host.words[0]), endpoint.host.words[1]),
                   endpoint.port);
}

static Channel port_channel(bool is_datagram, Endpoint endpoint)
{
    return mix_endpoint(key_mix(SPACE_ADDRESS, is_datagram), endpoint);
}

/* A path goes by its inode, however it is spelt. */
static Channel unix_name_channel(SocketAddress *address)
{
    FileIdentity file;
    if (!address->local.sun_path[0])
        return key_mix_bytes(SPACE_ADDRESS, address->room, address->size);
    address->room[address->size] = '\0';
    return file_identity(AT_FDCWD, address->local.sun_path, &file)
               ? key_of(SPACE_INODE, file.device, file.inode)
               : 0;
}

static Destination destination_of(bool is_datagram, SocketAddress *address)
{
    if (!is_internet(address))
        return (Destination){has_unix_name(address) ? unix_name_channel(address) : 0};
    Endpoint to = endpoint_of(address);
    return (Destination){port_channel(is_datagram, to),
                         is_local(to.host) ? port_channel(is_datagram, (Endpoint){.port = to.port})
                                           : 0};
}

static Channel connection_channel(uint64_t client_inode, bool to_client)
{
    return key_of(SPACE_CONNECTION, client_inode, to_client);
}

static void link_socket(const Descriptor *socket)
{
    if (!weft_peers)
        return;
    SocketLink *link = &weft_peers->links[socket->inode % SOCKET_LINKS];
    link->inode = 0;
    link->in = socket->in;
    link->out = socket->out.exact;
    link->flags = socket->flags;
    link->inode = socket->inode;
}

static void identify_internet(int fd, Descriptor *socket, const SocketAddress *own_address,
                              const SocketAddress *hint)
{
    SocketAddress address;
    bool is_connected = ask_address(SYS_getpeername, fd, &address) || (hint && is_internet(hint));
    if (!address.size && is_connected)
        address = *hint;
    Endpoint own = endpoint_of(own_address), peer = is_connected ? endpoint_of(&address) : own;
    bool is_datagram = socket->flags & IS_DATAGRAM;
    socket->flags |= is_connected && !is_local(peer.host) ? IS_REMOTE : IS_REACHABLE;
    if (is_connected && !is_datagram) {
        socket->in = mix_endpoint(mix_endpoint(SPACE_CONNECTION, peer), own);
        socket->out.exact = mix_endpoint(mix_endpoint(SPACE_CONNECTION, own), peer);
        return;
    }
    socket->in = own.port ? port_channel(is_datagram, own) : 0;
    if (is_connected)
        socket->out = destination_of(true, &address);
}

void socket_identify(int fd, Descriptor *socket, const SocketAddress *peer)
{
    const SocketLink *link = weft_peers ? &weft_peers->links[socket->inode % SOCKET_LINKS] : NULL;
    link = link && link->inode == socket->inode ? link : NULL;
    int type = link ? 0 : type_of(fd);
    socket->flags |= link ? link->flags : type == SOCK_DGRAM ? IS_DATAGRAM : 0;
    SocketAddress own;
    if (!ask_address(SYS_getsockname, fd, &own))
        return;
    if (is_internet(&own)) {
        identify_internet(fd, socket, &own, peer);
    } else if (own.plain.sa_family == AF_UNIX && link) {
        socket->in = link->in;
        socket->out.exact = link->out;
    } else if (own.plain.sa_family == AF_UNIX) {
        /* One that has a name was bound or accepted before the recording could see it. */
        socket->in = has_unix_name(&own) ? unix_name_channel(&own) : 0;
        socket->in = socket->in ?: connection_channel(socket->inode, true);
        socket->out.exact = connection_channel(socket->inode, false);
    }
}

uint64_t socket_name(int fd, const Descriptor *socket, const SocketAddress *peer)
{
    struct {
        SocketName kind;
        char room[sizeof(struct sockaddr_un)];
    } name;
    SocketAddress address;
    bool is_server =
        socket->flags & IS_ACCEPTED || (socket->flags & IS_BOUND && socket->flags & IS_DATAGRAM);
    if (peer && peer->size && !is_server)
        address = *peer;
    else if (is_server || !ask_address(SYS_getpeername, fd, &address))
        ask_address(SYS_getsockname, fd, &address);
    /* What follows an address may be anything of the program's. */
    if (has_unix_name(&address) && address.local.sun_path[0])
        address.size = sizeof(sa_family_t) +
                       text_length(address.local.sun_path, address.size - sizeof(sa_family_t));
    else if (is_internet(&address))
        address.size = address.plain.sa_family == AF_INET
                           ? offsetof(struct sockaddr_in, sin_zero)
                           : offsetof(struct sockaddr_in6, sin6_scope_id);
    else if (address.size && address.plain.sa_family != AF_UNIX)
        address.size = sizeof(sa_family_t);
    name.kind = (SocketName){socket->flags & IS_DATAGRAM ? SOCK_DGRAM : SOCK_STREAM,
                             !!(socket->flags & IS_ACCEPTED)};
    arch_copy(name.room, address.room, address.size);
    return name_of_socket(&name, sizeof name.kind + address.size);
}

Destination socket_aim(int fd, Descriptor *socket, SocketAddress *address, uint64_t now)
{
    /* Finding a path's inode takes a system call. */
    static _Thread_local struct {
        uint64_t hash, found_at;
        Destination to;
    } last;
    uint64_t hash = key_mix_bytes(0, address->room, address->size);
    if (hash != last.hash || !last.to.exact ||
        now - last.found_at > weft_config->millisecond_ticks) {
        last.to = destination_of(true, address);
        last.hash = hash;
        last.found_at = now;
    }
    Destination to = last.to;
    if (hash == socket->address)
        return to;
    socket->address = hash;
    socket->out = to;
    if (socket->flags & IS_BOUND)
        return to;
    socket->flags =
        is_internet(address) && !to.any ? socket->flags | IS_REMOTE : socket->flags & ~IS_REMOTE;
    if (weft_config->file_access)
        socket->name = socket_name(fd, socket, address);
    return to;
}

static PendingConnection *find_pending(uint64_t inode)
{
    for (int i = 0; weft_peers && i < PENDING_CONNECTIONS; i++) {
        uint32_t latest_first = (weft_peers->connection_count - 1 - i) % PENDING_CONNECTIONS;
        if (weft_peers->connections[latest_first].inode == inode)
            return &weft_peers->connections[latest_first];
    }
    return NULL;
}

Destination socket_before_connect(Descriptor *socket, SocketAddress *address)
{
    if (socket->flags & IS_DATAGRAM)
        return (Destination){0};
    Destination listener = destination_of(false, address);
    if (has_unix_name(address) && listener.exact && weft_peers) {
        PendingConnection *pending =
            &weft_peers->connections[weft_peers->connection_count++ % PENDING_CONNECTIONS];
        pending->inode = 0;
        pending->listener = listener.exact;
        pending->pid = weft_process.pid;
        pending->inode = socket->inode;
    }
    return listener;
}

void socket_after_connect(int fd, Descriptor *socket, SocketAddress *address, bool failed)
{
    bool is_unix = has_unix_name(address);
    if (failed) {
        PendingConnection *pending = is_unix ? find_pending(socket->inode) : NULL;
        if (pending)
            pending->inode = 0;
    } else if (!is_unix) {
        socket->flags &= ~(IS_REMOTE | IS_REACHABLE);
        socket_identify(fd, socket, address);
    } else {
        socket->flags |= IS_REACHABLE;
        if (socket->flags & IS_DATAGRAM) {
            socket->out = destination_of(true, address);
        } else {
            socket->in = connection_channel(socket->inode, true);
            socket->out.exact = connection_channel(socket->inode, false);
        }
        link_socket(socket);
    }
    if (!failed)
        stamp_presence(socket->out.exact);
    if (weft_config->file_access)
        socket->name = socket_name(fd, socket, address);
}

/* The inode at the other end of a Unix socket, or 0. This is slow. */
static uint64_t ask_for_peer(uint64_t inode)
{
    struct {
        struct nlmsghdr header;
        struct unix_diag_req question;
    } request = {{sizeof request, SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST},
                 {AF_UNIX, 0, 0, ~0U, inode, UDIAG_SHOW_PEER, {~0U, ~0U}}};
    struct {
        struct nlmsghdr header;
        struct unix_diag_msg answer;
        struct rtattr attribute;
        uint32_t peer;
    } reply;
    long size = 0;
    BriefDescriptor diagnostics;
    if (!brief_descriptor_begin(&diagnostics))
        return 0;
    diagnostics.fd =
        system_call(SYS_socket, AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
    if (diagnostics.fd >= 0 &&
        system_call(SYS_sendto, diagnostics.fd, &request, sizeof request) > 0)
        size = system_call(SYS_recvfrom, diagnostics.fd, &reply, sizeof reply, MSG_DONTWAIT);
    brief_descriptor_end(&diagnostics);
    return size == sizeof reply && reply.header.nlmsg_type == SOCK_DIAG_BY_FAMILY &&
                   reply.attribute.rta_type == UNIX_DIAG_PEER
               ? reply.peer
               : 0;
}

/* Mostly its process has just one connection waiting. If it has more, the kernel must say which. */
static uint64_t take_client(int fd, uint64_t inode, Channel listener)
{
    struct ucred client = {0};
    socklen_t size = sizeof client;
    system_call(SYS_getsockopt, fd, SOL_SOCKET, SO_PEERCRED, &client, &size);
    PendingConnection *found = NULL;
    int count = 0;
    for (int i = 0; weft_peers && i < PENDING_CONNECTIONS; i++) {
        PendingConnection *pending = &weft_peers->connections[i];
        if (pending->listener == listener && pending->pid == (uint32_t)client.pid && pending->inode)
            found = pending, count++;
    }
    uint64_t peer = count == 1 ? found->inode : count ? ask_for_peer(inode) : 0;
    found = count == 1 ? found : peer ? find_pending(peer) : NULL;
    if (found)
        found->inode = 0;
    return peer;
}

void socket_after_accept(int fd, const Descriptor *listener, uint64_t now)
{
    descriptor_forget(fd);
    Descriptor *socket = descriptor_check(fd, now);
    if (!socket)
        return;
    if (!(socket->flags & (IS_REMOTE | IS_REACHABLE))) {
        uint64_t client = take_client(fd, socket->inode, listener->in) ?: socket->inode;
        socket->in = connection_channel(client, false);
        socket->out.exact = connection_channel(client, true);
        socket->flags |= IS_REACHABLE;
    }
    socket->flags |= IS_ACCEPTED;
    link_socket(socket);
    stamp_presence(socket->out.exact);
}

INTERPOSE(int, socketpair, (int family, int type, int protocol, int *ends))
{
    int result = NEXT(socketpair)(family, type, protocol, ends);
    uint64_t now = result == 0 ? source_begin() : 0, client = 0;
    for (int end = 0; now && end < 2; end++) {
        descriptor_forget(ends[end]);
        Descriptor *socket = descriptor_check(ends[end], now);
        if (!socket)
            break;
        client = client ?: socket->inode;
        socket->in = connection_channel(client, !end);
        socket->out.exact = connection_channel(client, end);
        link_socket(socket);
    }
    return result;
}

INTERPOSE(int, bind, (int fd, const struct sockaddr *address, socklen_t size))
{
    int result = ((int (*)(int, const void *, socklen_t))NEXT_ADDRESS(bind))(fd, address, size);
    uint64_t now = result == 0 ? source_begin() : 0;
    if (!now)
        return result;
    /* It keeps its entry, which epoll may know. */
    Descriptor *socket = descriptor_entry(fd, false);
    if (socket)
        socket->in = socket->name = 0;
    if ((socket = descriptor_check(fd, now))) {
        socket->flags |= IS_BOUND | IS_REACHABLE;
        link_socket(socket);
    }
    return result;
}
