"""SeaweedFS in a network namespace of its own, and a way to it that can lose and spoil what it carries."""

import concurrent.futures
import contextlib
import http.client
import http.server
import itertools
import json
import os
import socket
import subprocess
import threading
import urllib.parse
from pathlib import Path

from tests.harness.machine import wait_until
from tests.harness.paths import ROOT, require_isolation

KEYS = {"AWS_ACCESS_KEY_ID": "WRITER", "AWS_SECRET_ACCESS_KEY": "wr1ter/secret+key"}
READER_KEYS = {"AWS_ACCESS_KEY_ID": "READER", "AWS_SECRET_ACCESS_KEY": "reader-secret"}
WRITE_ONLY_KEYS = {"AWS_ACCESS_KEY_ID": "DROPPER", "AWS_SECRET_ACCESS_KEY": "dropper-secret"}


class Seaweed:
    """Tests look at its files through its filer, which shares no code with our client."""

    def __init__(self, folder: Path):
        require_isolation()
        identities = [
            {
                "name": keys["AWS_ACCESS_KEY_ID"],
                "credentials": [{"accessKey": keys["AWS_ACCESS_KEY_ID"], "secretKey": keys["AWS_SECRET_ACCESS_KEY"]}],
                "actions": actions,
            }
            for keys, actions in (
                (KEYS, ["Read", "Write", "List"]),
                (READER_KEYS, ["Read", "List"]),
                (WRITE_ONLY_KEYS, ["Write"]),
            )
        ]
        (folder / "s3.json").write_text(json.dumps({"identities": identities}))
        # It names sockets in /tmp for its ports, so those must differ from another instance's.
        base = 11000 + os.getpid() % 2000 * 4
        self._ports = dict(zip(("master", "volume", "filer", "s3"), itertools.count(base)))
        self._buckets = itertools.count()
        self._log = folder / "weed.log"
        weed = [Path(os.environ["FLEETPROF_S3_ENV"]) / "bin/weed", "server", f"-dir={folder}", "-ip=127.0.0.1", "-s3"]
        weed += [
            "-master.peers=none",
            "-master.telemetry=false",
            "-master.volumeSizeLimitMB=256",
            "-volume.max=1000",
            "-volume.minFreeSpace=0",
        ]
        weed += ["-s3.config=s3.json", "-s3.port.iceberg=0", *(f"-{name}.port={n}" for name, n in self._ports.items())]
        with self._log.open("w") as log:
            command = ["unshare", "-n", ROOT / "tools/isolated.sh", "--inside", *weed]
            self._process = subprocess.Popen(command, cwd=folder, stdout=log, stderr=log)
        # A socket belongs to the namespace of the thread that made it.
        self._inside = concurrent.futures.ThreadPoolExecutor(1)
        try:
            wait_until(self._enter, "SeaweedFS's namespace")
            wait_until(self._is_ready, "SeaweedFS", timeout=120)
        except BaseException:
            self.close()
            raise

    def _enter(self):
        theirs = Path(f"/proc/{self._process.pid}/ns/net")
        if theirs.readlink() == Path("/proc/self/ns/net").readlink():
            return False
        with theirs.open() as namespace:
            self._inside.submit(os.setns, namespace.fileno(), os.CLONE_NEWNET).result()
        return True

    def _is_ready(self):
        assert self._process.poll() is None, self._log.read_text()
        with contextlib.suppress(OSError):
            return self.request("s3", "GET", "/healthz")[0].status == 200 and self.write("/probe", b"x" * 4096)

    def close(self):
        self._process.kill()
        self._process.wait()
        self._inside.shutdown()
        for service, port in self._ports.items():
            for name in (f"{service}-{port}", f"{service}-grpc-{port + 10000}"):
                Path(f"/tmp/seaweedfs-{name}.sock").unlink(missing_ok=True)

    def request(self, service, method, path, body=None, headers=None):
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self._ports[service])) as connection:
            connection.sock = self._inside.submit(socket.create_connection, ("127.0.0.1", connection.port)).result()
            connection.request(method, path, body, headers or {})
            response = connection.getresponse()
            return response, response.read()

    def _filer(self, method, path, query="", body=None):
        return self.request("filer", method, urllib.parse.quote(path) + query, body, {"Accept": "application/json"})

    def write(self, path, content):
        return self._filer("PUT", path, body=content)[0].status == 201

    def read(self, path):
        return self._filer("GET", path)[1]

    def remove(self, path):
        self._filer("DELETE", path)

    def files(self, folder):
        """The paths of all files below a folder, hidden ones and the parts of unfinished uploads too."""
        response, listing = self._filer("GET", folder + "/", "?limit=100000")
        entries = (json.loads(listing)["Entries"] or []) if response.status == 200 else []
        return [
            path
            for entry in entries
            for path in (self.files(entry["FullPath"]) if entry["Mode"] >> 31 else [entry["FullPath"]])
        ]

    def new_bucket(self):
        name = f"bucket{next(self._buckets)}"
        assert self._filer("POST", f"/buckets/{name}/")[0].status == 201
        return name


class Front(http.server.ThreadingHTTPServer):
    """Passes requests on to SeaweedFS. A test's `fault` may answer one itself, and then returns True."""

    def __init__(self, seaweed, tls=None, address="127.0.0.1"):
        super().__init__((address, 0), Exchange)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://{address}:{self.server_port}"
        self.seaweed = seaweed
        self.fault = lambda exchange: False
        self.seen = []
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def close(self):
        self.shutdown()
        self.server_close()


class Exchange(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def serve(self):
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.seen.append(f"{self.command} {self.path}")
        if not self.server.fault(self):
            self.relay()

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = serve

    def log_message(self, *_):
        pass

    def pass_on(self):
        return self.server.seaweed.request("s3", self.command, self.path, self.body, dict(self.headers))

    def relay(self, cut_after=None):
        response, body = self.pass_on()
        headers = {name: value for name, value in response.getheaders() if name != "Transfer-Encoding"}
        return self.reply(response.status, body, headers, cut_after)

    def reply(self, status, body=b"", headers=None, cut_after=None):
        self.send_response_only(status)
        for name, value in ({"Content-Length": len(body)} | (headers or {})).items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body[:cut_after])
        self.close_connection = cut_after is not None
        return True

    def refuse(self, status, code, headers=None):
        return self.reply(status, f"<Error><Code>{code}</Code><Message>Made up.</Message></Error>".encode(), headers)

    def lose_reply(self):
        self.pass_on()
        self.close_connection = True
        return True
