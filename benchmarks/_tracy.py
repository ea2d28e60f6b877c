"""Runs Tracy's zones while its queue is drained, as it is with a collector.

No package has Tracy's collector. In its place a thread here greets the client as a collector does, and discards what
it sends. The client does the same work either way, and more of the machine is left to it.
"""

from __future__ import annotations

import contextlib
import os
import socket
import struct
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks._hosts import Cost, Load, Program, compile_peer, free_address, need_namespace, started

WELCOME = b"\x01"


def _build() -> Path:
    env = Path(os.environ["FLEETPROF_TRIAL_ENV"])
    options = ["-DTRACY_ENABLE", f"-I{env}/include/tracy", f"-L{env}/lib", "-lTracyClient", f"-Wl,-rpath,{env}/lib"]
    return compile_peer("tracy_host", env, options)


def _connect(port: int) -> socket.socket:
    for _ in range(200):
        with contextlib.suppress(ConnectionRefusedError):
            return socket.create_connection(("127.0.0.1", port))
        time.sleep(0.05)
    sys.exit("Tracy did not listen")


def _drain(connection: socket.socket) -> int:
    received, buffer = 0, bytearray(1 << 20)
    with contextlib.suppress(ConnectionError):
        while size := connection.recv_into(buffer):
            received += size
    return received


def measure_tracy(load: Load) -> Cost:
    need_namespace("Tracy")
    port = free_address().split(":")[1]
    # Without the last it would sample stacks and follow the scheduler too, which no other here does.
    settings = {"TRACY_PORT": port, "TRACY_NO_INVARIANT_CHECK": "1", "TRACY_NO_SYS_TRACE": "1"}
    with ThreadPoolExecutor(1) as pool, started([_build()], **settings) as process:
        try:
            host = Program(process)
            connection = _connect(int(port))
            connection.sendall(b"TracyPrf" + struct.pack("<I", int(host.order("protocol")[0])))
            if connection.recv(1) != WELCOME:
                sys.exit("Tracy refused the connection")
            received = pool.submit(_drain, connection)
            cost = Cost(*host.run(load))
            time.sleep(0.1)
        finally:
            process.kill()  # It would wait for the collector's leave.
    connection.close()
    if received.result() < load.count / 10:
        sys.exit(f"Tracy sent only {received.result()} bytes for {load.count} zones")
    return cost
