"""Tries a port for which the command line is no client, and prints what the server answers.

usage: knock.py members|zookeeper HOST CA [CERTIFICATE KEY]
"""

import asyncio
import socket
import ssl
import struct
import sys

from aioquic.asyncio import QuicConnectionProtocol, connect
from aioquic.quic.configuration import QuicConfiguration
from aioquic.quic.events import ConnectionTerminated, StreamDataReceived

PATIENCE = 60
GET_DATA = 4
CODES = {0: "let in", -102: "NoAuth", -124: "SessionClosedRequireAuth"}


async def members(host, authority, identity):
    """Names a version of the protocol that does not exist. Only a member is told which one does."""
    outcome = asyncio.get_running_loop().create_future()

    class Listener(QuicConnectionProtocol):
        def quic_event_received(self, event):
            if outcome.done():
                return
            if isinstance(event, StreamDataReceived) and b"Version" in event.data:
                outcome.set_result("let in")
            elif isinstance(event, ConnectionTerminated):
                outcome.set_result(f"closed: {event.reason_phrase}")

    settings = QuicConfiguration(alpn_protocols=["rollcall-member"], cafile=authority)
    if identity:
        settings.load_cert_chain(*identity)
    async with connect(host, 7182, configuration=settings, create_protocol=Listener, wait_connected=False) as peer:
        _, writer = await peer.create_stream()
        writer.write(frame(b"\0"))
        return await asyncio.wait_for(outcome, PATIENCE)


def zookeeper(host, authority, identity):
    """Opens a session and reads /locked."""
    context = ssl.create_default_context(cafile=authority)
    if identity:
        context.load_cert_chain(*identity)
    try:
        with context.wrap_socket(socket.create_connection((host, 2181), PATIENCE), server_hostname=host) as server:
            replies = server.makefile("rb")

            def ask(request):
                server.sendall(frame(request))
                return replies.read(*struct.unpack(">i", replies.read(4)))

            ask(struct.pack(">iqiq", 0, 0, 30_000, 0) + frame(bytes(16)))
            _, _, code = struct.unpack_from(">iqi", ask(struct.pack(">ii", 1, GET_DATA) + frame(b"/locked") + b"\0"))
            return CODES.get(code, code)
    # The reset may overtake the server's alert.
    except (ssl.SSLError, ConnectionResetError, BrokenPipeError) as error:
        return f"closed: {error}"


def frame(body):
    return struct.pack(">i", len(body)) + body


if __name__ == "__main__":
    port, host, authority, *identity = sys.argv[1:]
    print(asyncio.run(members(host, authority, identity)) if port == "members" else zookeeper(host, authority, identity))
