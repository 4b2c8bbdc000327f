/* An Internet address in a form that is the same for IPv4 and for its mapping into IPv6. */
#pragma once

#include <netinet/in.h>
#include <stdbool.h>
#include <stdint.h>

/* All zeros for the address that stands for any. */
typedef union {
    uint64_t words[2];
    uint32_t parts[4]; /* an IPv4 address is the last, and has only zeros before it */
    uint8_t bytes[16];
} HostAddress;

/* It must be of AF_INET or AF_INET6. */
static inline HostAddress host_address_of(const struct sockaddr *address)
{
    if (address->sa_family == AF_INET)
        return (HostAddress){.parts[3] = ((const struct sockaddr_in *)address)->sin_addr.s_addr};
    const struct in6_addr *v6 = &((const struct sockaddr_in6 *)address)->sin6_addr;
    return (HostAddress){.parts = {v6->s6_addr32[0], v6->s6_addr32[1],
                                   IN6_IS_ADDR_V4MAPPED(v6) ? 0 : v6->s6_addr32[2],
                                   v6->s6_addr32[3]}};
}

/* 127.0.0.0/8, ::1, or the address that stands for any. */
static inline bool host_address_is_own_everywhere(HostAddress host)
{
    return !host.words[0] && !host.parts[2] &&
           (host.bytes[12] == IN_LOOPBACKNET ||
            (!host.bytes[12] && !host.bytes[13] && !host.bytes[14] && host.bytes[15] <= 1));
}
