"""Certificates for tests, and a gRPC client that is not ours."""

import grpc

from tests.harness.paths import BUILD_ENV

OPENSSL = BUILD_ENV / "bin/openssl"
GET_STATUS = "/fleetprof.v1.Agent/GetStatus"


class Certs:
    """What `fleetprof certs` makes, with the options that use it."""

    def __init__(self, machine, name="tls", *options):
        self.folder = machine.folder / name
        machine.fleetprof("certs", self.folder, *options)
        self.ca, self.agent, self.client, self.token = (
            self.folder / file for file in ("ca.pem", "agent.pem", "client.pem", "token")
        )
        self.trust = ["--tls-ca", self.ca]
        self.mutual_agent = ["--tls-cert", self.agent, *self.trust]
        self.mutual_client = ["--tls-cert", self.client, *self.trust]
        self.with_token = ["--token-file", self.token]

    def channel(self, address):
        pair = self.client.read_bytes()
        return grpc.secure_channel(address, grpc.ssl_channel_credentials(self.ca.read_bytes(), pair, pair), OWN_SOCKET)


OWN_SOCKET = [("grpc.use_local_subchannel_pool", 1), ("grpc.enable_http_proxy", 0)]


def plain_channel(address):
    return grpc.insecure_channel(address, OWN_SOCKET)


def call(channel, method=GET_STATUS, request=b"", metadata=(), **options):
    """Returns the name of the call's status."""
    try:
        channel.unary_unary(method)(request, metadata=metadata, timeout=30, **options)
    except grpc.RpcError as error:
        return error.code().name
    return "OK"


def bearer(token):
    return [("authorization", f"Bearer {token}")]


def refusal(machine, address, *options, **keywords):
    """What `fleetprof list` says when it cannot get in."""
    return machine.fleetprof("list", address, *options, status=1, **keywords).stderr


def key_of(machine, host):
    """What a call's metadata names a process by."""
    (path,) = machine.runtime.glob(f"{host.pid}-*.sock")
    return path.stem
