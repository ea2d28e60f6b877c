"""A loopback TCP relay that breaks connections, as a tunnel or a load balancer does."""

import contextlib
import socket
import struct
import threading


class Proxy:
    """Its attributes may be changed while it runs."""

    def __init__(self, target):
        self.resets = 0  # So many further connections are reset before anything is relayed.
        self.cut_after = None  # Each connection is cut once it has carried this many bytes of replies.
        self.cuts = 0
        self._clients = []
        host, port = target.split(":")
        self._target = (host, int(port))
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self._listener.getsockname()[1]}"
        threading.Thread(target=self._accept, daemon=True).start()

    def close(self):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def cut_all(self):
        for client in self._clients:
            with contextlib.suppress(OSError):
                client.shutdown(socket.SHUT_RDWR)

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                if self.resets > 0:
                    self.resets -= 1
                    client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
                    client.close()
                else:
                    self._clients.append(client)
                    threading.Thread(target=self._relay, args=(client,), daemon=True).start()

    def _relay(self, client):
        with client, socket.create_connection(self._target) as server:
            requests = threading.Thread(target=self._copy, args=(client, server, None), daemon=True)
            requests.start()
            self._copy(server, client, self.cut_after)
            requests.join()

    def _copy(self, source, sink, limit):
        carried = 0
        with contextlib.suppress(OSError):
            while data := source.recv(1 << 16):
                carried += len(data)
                if limit is not None and carried > limit:
                    self.cuts += 1
                    break
                sink.sendall(data)
        for end in (source, sink):
            with contextlib.suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)
