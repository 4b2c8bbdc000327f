#include "record/outside/sockets.h"

#include <arpa/inet.h>
#include <linux/netlink.h>
#include <linux/rtnetlink.h>
#include <linux/sock_diag.h>
#include <linux/unix_diag.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/containers/arrays.h"
#include "record/core/procfs.h"

#define SHORTEST_PAUSE (10 * MILLISECOND)
#define LONGEST_PAUSE (10 * SECOND)
#define UNNAMED "unix:[unnamed]"

enum {
    UNIX_LISTENS_FLAG = 1 << 16,
    UNIX_IS_CONNECTED = 3,
};

typedef struct {
    GHashTable *by_inode;
    gint64 next_read;
} Table;

struct Sockets {
    GHashTable *tables; /* by network namespace and protocol */
    SocketFacts other;  /* of a protocol that has no table */
};

static void free_facts(gpointer facts)
{
    g_free(((SocketFacts *)facts)->name);
    g_free(facts);
}

static void free_table(gpointer table)
{
    g_clear_pointer(&((Table *)table)->by_inode, g_hash_table_unref);
    g_free(table);
}

Sockets *sockets_new(void)
{
    Sockets sockets = {g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_table)};
    return g_memdup2(&sockets, sizeof sockets);
}

void sockets_free(Sockets *sockets)
{
    g_hash_table_unref(sockets->tables);
    g_free(sockets->other.name);
    g_free(sockets);
}

static void add_facts(GHashTable *by_inode, guint64 inode, SocketFacts facts)
{
    g_hash_table_insert(by_inode, GSIZE_TO_POINTER(inode), g_memdup2(&facts, sizeof facts));
}

/* The kernel prints an address as one or four numbers, each in the machine's byte order. */
static char *address_text(const char *digits, unsigned port)
{
    guint32 parts[4] = {0};
    size_t count = strlen(digits) / 8;
    for (size_t i = 0; i < count; i++) {
        char part[9] = "";
        parts[i] = (guint32)g_ascii_strtoull(memcpy(part, digits + 8 * i, 8), NULL, 16);
    }
    gboolean is_v4 = count == 1 || (!parts[0] && !parts[1] && parts[2] == htonl(0xffff));
    char text[INET6_ADDRSTRLEN] = "";
    inet_ntop(is_v4 ? AF_INET : AF_INET6, is_v4 && count > 1 ? &parts[3] : parts, text,
              sizeof text);
    return g_strdup_printf(is_v4 ? "%s:%u" : "[%s]:%u", text, port);
}

typedef struct {
    char *local, *remote;
    unsigned local_port, remote_port, state;
    unsigned long inode;
} Connection;

static void clear_connection(gpointer connection)
{
    g_free(((Connection *)connection)->local);
    g_free(((Connection *)connection)->remote);
}

static Array *parse_connections(const char *text)
{
    Array *connections = array_new(sizeof(Connection));
    array_set_clear_func(connections, clear_connection);
    g_autofree char *copy = g_strdup(text);
    for (char *rest = copy, *line; (line = strsep(&rest, "\n"));) {
        Connection row = {0};
        char local[33], remote[33];
        if (sscanf(line, "%*u: %32[0-9A-F]:%4x %32[0-9A-F]:%4x %2x %*s %*s %*s %*s %*s %19lu",
                   local, &row.local_port, remote, &row.remote_port, &row.state, &row.inode) != 6)
            continue;
        row.local = address_text(local, row.local_port);
        row.remote = address_text(remote, row.remote_port);
        array_add(connections, row);
    }
    return connections;
}

GHashTable *sockets_parse_internet(const char *protocol, const char *text)
{
    g_autoptr(Array) connections = parse_connections(text);
    g_autoptr(GHashTable) listening = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) by_ends = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    foreach(Connection, row, connections)
    {
        if (row->state == TCP_LISTEN)
            g_hash_table_add(listening, GUINT_TO_POINTER(row->local_port));
        g_hash_table_insert(by_ends, g_strjoin(" ", row->local, row->remote, NULL), row);
    }
    GHashTable *by_inode = g_hash_table_new_full(NULL, NULL, NULL, free_facts);
    foreach(const Connection, row, connections)
    {
        g_autofree char *reversed = g_strjoin(" ", row->remote, row->local, NULL);
        const Connection *peer = row->remote_port ? g_hash_table_lookup(by_ends, reversed) : NULL;
        /* As for a launched program, an accepted connection goes by the address that it came to. */
        gboolean is_served = g_hash_table_contains(listening, GUINT_TO_POINTER(row->local_port));
        const char *side = row->state == TCP_LISTEN ? " (listening)"
                           : is_served              ? " (accepted)"
                                                    : "";
        char *name = g_strconcat(
            protocol, ":", is_served || !row->remote_port ? row->local : row->remote, side, NULL);
        add_facts(by_inode, row->inode,
                  (SocketFacts){name, peer ? peer->inode : 0, row->remote_port && !peer});
    }
    return by_inode;
}

GHashTable *sockets_parse_unix(const char *text)
{
    GHashTable *by_inode = g_hash_table_new_full(NULL, NULL, NULL, free_facts);
    g_autofree char *copy = g_strdup(text);
    for (char *rest = copy, *line; (line = strsep(&rest, "\n"));) {
        unsigned flags, state;
        unsigned long inode;
        int path = 0;
        if (sscanf(line, "%*[0-9a-fA-F]: %*s %*s %8x %*s %2x %19lu %n", &flags, &state, &inode,
                   &path) != 3)
            continue;
        const char *side = flags & UNIX_LISTENS_FLAG    ? " (listening)"
                           : state == UNIX_IS_CONNECTED ? " (accepted)"
                                                        : "";
        add_facts(by_inode, inode,
                  (SocketFacts){line[path] ? g_strconcat("unix:", line + path, side, NULL)
                                           : g_strdup(UNNAMED)});
    }
    return by_inode;
}

/* Only the kernel's diagnostics tell it, as they do to `ss`, and only in our network namespace. */
static guint64 ask_for_unix_peer(guint64 inode)
{
    struct {
        struct nlmsghdr header;
        struct unix_diag_req body;
    } request = {{sizeof request, SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST},
                 {AF_UNIX, .udiag_ino = (guint32)inode, UDIAG_SHOW_PEER, {~0U, ~0U}}};
    struct {
        struct nlmsghdr header;
        struct unix_diag_msg body;
        struct rtattr first;
        guint32 peer;
    } reply = {0};
    int fd = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
    if (fd < 0)
        return 0;
    gboolean has_peer = send(fd, &request, sizeof request, 0) == sizeof request &&
                        recv(fd, &reply, sizeof reply, MSG_DONTWAIT) == sizeof reply &&
                        reply.header.nlmsg_type == SOCK_DIAG_BY_FAMILY &&
                        reply.first.rta_type == UNIX_DIAG_PEER;
    close(fd);
    return has_peer ? reply.peer : 0;
}

/* A client's end has no name, and goes by the server's. */
static void find_unix_peer(const Table *table, SocketFacts *facts, guint64 inode)
{
    if (!facts->peer && !g_str_has_suffix(facts->name, "(listening)"))
        facts->peer = ask_for_unix_peer(inode);
    const SocketFacts *peer = g_hash_table_lookup(table->by_inode, GSIZE_TO_POINTER(facts->peer));
    if (!peer || peer == facts || !g_str_equal(facts->name, UNNAMED))
        return;
    g_free(facts->name);
    const char *side = g_str_has_suffix(peer->name, ")") ? g_strrstr(peer->name, " (") : NULL;
    facts->name = side ? g_strndup(peer->name, side - peer->name) : g_strdup(peer->name);
}

/* A connection's two ends may be of different versions of IP. */
static GHashTable *read_table(guint32 tid, const char *protocol)
{
    g_autofree char *name = g_strconcat("net/", protocol, NULL), *text = procfs_read(tid, name);
    if (g_str_equal(protocol, "unix"))
        return sockets_parse_unix(text ?: "");
    g_autofree char *name6 = g_strconcat(name, "6", NULL), *text6 = procfs_read(tid, name6);
    g_autofree char *both = g_strjoin("\n", text ?: "", text6 ?: "", NULL);
    return sockets_parse_internet(protocol, both);
}

static Table *table_of(Sockets *sockets, guint32 tid, const char *protocol)
{
    g_autofree char *path = g_strdup_printf("/proc/%u/ns/net", tid);
    g_autofree char *namespace = g_file_read_link(path, NULL);
    g_autofree char *key = g_strconcat(protocol, namespace, NULL);
    Table *table = g_hash_table_lookup(sockets->tables, key);
    if (!table)
        g_hash_table_insert(sockets->tables, g_steal_pointer(&key), table = g_new0(Table, 1));
    return table;
}

const SocketFacts *sockets_find(Sockets *sockets, guint32 tid, int fd, guint64 inode)
{
    g_autofree char *path = g_strdup_printf("/proc/%u/fd/%d", tid, fd);
    char kernels_name[32] = "";
    if (getxattr(path, "system.sockprotoname", kernels_name, sizeof kernels_name - 1) <= 0)
        return NULL;
    const char *protocol = g_str_has_prefix(kernels_name, "UNIX") ? "unix"
                           : strstr(kernels_name, "TCP")          ? "tcp"
                           : strstr(kernels_name, "UDP")          ? "udp"
                                                                  : NULL;
    if (!protocol) {
        g_free(sockets->other.name);
        sockets->other.name = g_strdup_printf("socket:%s", kernels_name);
        return &sockets->other;
    }
    Table *table = table_of(sockets, tid, protocol);
    gpointer key = GSIZE_TO_POINTER(inode);
    gint64 now = g_get_monotonic_time() * 1000, start = thread_cpu_time();
    if (!table->by_inode ||
        (!g_hash_table_contains(table->by_inode, key) && now >= table->next_read)) {
        g_clear_pointer(&table->by_inode, g_hash_table_unref);
        table->by_inode = read_table(tid, protocol);
        table->next_read = now + thread_pause_after(start, SHORTEST_PAUSE, LONGEST_PAUSE);
    }
    SocketFacts *facts = g_hash_table_lookup(table->by_inode, key);
    if (facts && g_str_equal(protocol, "unix"))
        find_unix_peer(table, facts, inode);
    return facts;
}
