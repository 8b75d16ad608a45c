"""Which user of this machine owns the other end of a loopback connection. Only Linux can say: see sock_diag(7)."""

import errno
import ipaddress
import os
import socket
import struct

Address = tuple[str, int]  # host and port

_ROOT = 0
_MOST_REMEMBERED = 1024  # connections; one that is forgotten is looked up again

# From linux/netlink.h, linux/sock_diag.h and linux/inet_diag.h.
_NETLINK_SOCK_DIAG = 4
_SOCK_DIAG_BY_FAMILY = 20
_NLM_F_REQUEST = 1
_NLMSG_ERROR = 2
_ALL_STATES = 0xFFFFFFFF
_NO_COOKIE = 0xFFFFFFFF
_TCP_LISTEN = 10
_HEADER = struct.Struct("=IHHII")  # nlmsghdr: length, type, flags, sequence number, port id
_ENDS = struct.Struct("!HH16s16s")  # of inet_diag_sockid: own port, other port, own address, other address
_QUESTION = struct.Struct("=BBxxI36sIII")  # inet_diag_req_v2: family, protocol, states, ends, interface, cookie
_ANSWER = struct.Struct("=xB62xII")  # of inet_diag_msg: state, uid, inode
_ERROR = struct.Struct("=i")  # of nlmsgerr: the negated errno
_LONGEST_ANSWER = 4096


def find_owner(client: Address, server: Address) -> int | None:
    """The user id of the client's socket, or None if no process has it open. Raises OSError if Linux cannot say."""
    if not hasattr(socket, "AF_NETLINK"):
        raise OSError(errno.EAFNOSUPPORT, "this is not Linux")
    client_ip = _unmapped(client[0])
    server_ip = _unmapped(server[0])
    family = socket.AF_INET if client_ip.version == 4 else socket.AF_INET6
    ends = _ENDS.pack(client[1], server[1], client_ip.packed, server_ip.packed)
    question = _QUESTION.pack(family, socket.IPPROTO_TCP, _ALL_STATES, ends, 0, _NO_COOKIE, _NO_COOKIE)
    header = _HEADER.pack(_HEADER.size + len(question), _SOCK_DIAG_BY_FAMILY, _NLM_F_REQUEST, 0, 0)
    with socket.socket(socket.AF_NETLINK, socket.SOCK_DGRAM, _NETLINK_SOCK_DIAG) as kernel:
        kernel.send(header + question)
        answer = kernel.recv(_LONGEST_ANSWER, socket.MSG_DONTWAIT)  # the kernel has answered before ``send`` returns

    if _HEADER.unpack_from(answer)[1] == _NLMSG_ERROR:
        number = -_ERROR.unpack_from(answer, _HEADER.size)[0]
        if number == errno.ENOENT:
            return None
        raise OSError(number, os.strerror(number))
    state, user_id, inode = _ANSWER.unpack_from(answer, _HEADER.size)
    # A closed socket has no inode, and is reported as root's. And where no connection matches, a listener may.
    return None if inode == 0 or state == _TCP_LISTEN else int(user_id)


def _unmapped(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address:
    address = ipaddress.ip_address(host)
    return getattr(address, "ipv4_mapped", None) or address


def can_find_owners(listener: socket.socket) -> bool:
    """Whether this system names us as the owner of a connection that we make to our own listener."""
    server = listener.getsockname()[:2]
    try:
        with socket.create_connection(server) as probe:
            return find_owner(probe.getsockname()[:2], server) == os.geteuid()
    except OSError:
        return False


class OwnConnections:
    """Recognises the connections of this process's user and of root, with one look-up for each connection."""

    def __init__(self) -> None:
        # Uvicorn gives all requests of a connection the same ``client`` object. Its value would be no safe key, since
        # another user may get that port next. Holding the object keeps its id from being used again.
        self._accepted: dict[int, Address] = {}

    def includes(self, client: Address | None, server: Address | None) -> bool:
        if id(client) in self._accepted:
            return True
        if client is None or server is None:
            return False
        try:
            owner = find_owner(client, server)
        except OSError:
            return False
        except ValueError:  # no IP address, so no socket: the application was called from within this process
            return True
        if owner not in (_ROOT, os.geteuid()):
            return False
        if len(self._accepted) >= _MOST_REMEMBERED:
            self._accepted.clear()
        self._accepted[id(client)] = client
        return True
