"""The system calls that would reach past namespaces and read-only mounts, as a seccomp program."""

import errno
import socket
import struct
from typing import NamedTuple


class _Numbers(NamedTuple):
    architecture: int
    socket: int
    socketpair: int
    add_key: int
    """request_key and keyctl follow it."""


MACHINES = {"x86_64": _Numbers(0xC000003E, 41, 53, 248), "aarch64": _Numbers(0xC00000B7, 198, 199, 217)}

_IO_URING_SETUP = 425
_X32_CALLS = 0x40000000
_INET, _INET6, _NETLINK, _SEQPACKET = 2, 10, 16, 5
_LOAD, _AND, _IF_EQUAL, _IF_AT_LEAST, _RETURN = 0x20, 0x54, 0x15, 0x35, 0x06
_CALL, _ARCHITECTURE, _FIRST_ARGUMENT, _SECOND_ARGUMENT = 0, 4, 16, 24
_ALLOW, _REFUSE = 0x7FFF0000, 0x00050000 | errno.EPERM


def program(machine: str) -> bytes:
    """Refuse Unix sockets, but for connected pairs, and the kernel's keyrings.

    A socket file can be connected to through a read-only mount, and behind one may be Docker, D-Bus or
    an SSH agent. So could a datagram pair send to one, and io_uring makes sockets with no system call.
    """
    numbers = MACHINES[machine]

    def step(code: int, value: int, if_true: int = 0, if_false: int = 0) -> list[bytes]:
        return [struct.pack("<HBBI", code, if_true, if_false, value)]

    def when(value: int, then: list[bytes], test: int = _IF_EQUAL) -> list[bytes]:
        return step(test, value, 0, len(then)) + then

    allow, refuse = step(_RETURN, _ALLOW), step(_RETURN, _REFUSE)

    def only(*values: int) -> list[bytes]:
        return [part for value in values for part in when(value, allow)] + refuse

    steps = step(_LOAD, _ARCHITECTURE) + step(_IF_EQUAL, numbers.architecture, 1, 0) + refuse
    steps += step(_LOAD, _CALL) + when(_X32_CALLS, refuse, _IF_AT_LEAST)
    steps += when(numbers.socket, step(_LOAD, _FIRST_ARGUMENT) + only(_INET, _INET6, _NETLINK))
    steps += when(
        numbers.socketpair, step(_LOAD, _SECOND_ARGUMENT) + step(_AND, 0xF) + only(socket.SOCK_STREAM, _SEQPACKET)
    )
    for call in (_IO_URING_SETUP, *range(numbers.add_key, numbers.add_key + 3)):
        steps += when(call, refuse)
    return b"".join(steps + allow)
