"""TLS, client certificates and tokens on the agent's port, and their rotation."""

import concurrent.futures
import fcntl
import os
import re
import shlex
import shutil
import signal
import socket
import ssl
import stat
import struct
import time

import pytest

from tests.harness.hosts import WORK, names_by_pid
from tests.harness.machine import free_address, wait_until
from tests.harness.paths import AGENT, FLEETPROF, PUPPET, require_isolation
from tests.harness.tls import OPENSSL, Certs, bearer, call, plain_channel, refusal

SIOCSIFFLAGS, SIOCSIFADDR, IFF_UP = 0x8914, 0x8916, 1
NEW_TOKEN = "a-new-token-0123456789"


@pytest.fixture
def certs(machine):
    return Certs(machine)


def preloaded(machine, **variables):
    """A host that gets its settings as a pod does, with no `fleetprof run` to check them."""
    address = free_address()
    settings = {f"FLEETPROF_{name}": str(value) for name, value in variables.items()}
    host = machine.spawn(PUPPET, env={"LD_PRELOAD": str(AGENT), "FLEETPROF_LISTEN": address} | settings)
    host.expect("ready")
    host.address = address
    return host


def served_certificate(address, certs):
    """As Python's own TLS verifies it, in its strict mode."""
    context = ssl.create_default_context(cafile=certs.ca)
    context.verify_flags |= ssl.VERIFY_X509_STRICT
    context.set_alpn_protocols(["h2"])
    with context.wrap_socket(socket.create_connection(address.split(":")), server_hostname="localhost") as connection:
        return connection.getpeercert()


def issue(machine, name, issuer, extensions, key="rsa:2048", *options):
    """Makes NAME.pem and NAME.key with the openssl command."""
    signer = ["-CA", f"{issuer}.pem", "-CAkey", f"{issuer}.key"] if issuer else []
    added = [word for extension in extensions for word in ("-addext", extension)]
    files = ["-keyout", f"{name}.key", "-out", f"{name}.pem", "-subj", f"/CN={name}"]
    machine.run(OPENSSL, "req", "-x509", "-noenc", "-newkey", key, *files, *signer, *added, *options)


def test_a_capture_of_forked_workers_over_mutual_tls_with_a_token(machine, certs):
    program = WORK + "os.chdir('/'); print('ready'); input(); child = os.fork(); work('job')\n"
    program += "child or print('forked'); time.sleep(300)"
    relative = ["--tls-cert", "tls/agent.pem", "--tls-ca", "tls/ca.pem", "--token-file", "tls/token"]
    host = machine.serve_python(program, run_options=relative)
    # The child is forked after gRPC has loaded, so it needs a second copy of OpenSSL too.
    machine.fleetprof("list", host.address, *certs.mutual_client, *certs.with_token)
    host.send()
    host.expect("forked")
    arguments = ["capture", host.address, "--duration", "300ms", "--logdir", "logs", *certs.mutual_client]
    machine.fleetprof(*arguments, *certs.with_token)
    assert list(names_by_pid(machine.logdir).values()) == [{"job"}, {"job"}]
    assert "requires a token" in machine.fleetprof(*arguments, status=1).stderr
    assert host.errors() == ""


def test_a_suggested_command_has_the_credentials_that_were_given(machine, certs):
    host = machine.serve(PUPPET, run_options=[*certs.mutual_agent, *certs.with_token])
    said = machine.fleetprof("start", host.address, *certs.mutual_client, *certs.with_token).stdout
    stop, collect = (shlex.split(line, comments=True) for line in said.split("Next:\n")[1].splitlines())
    machine.fleetprof(*stop[1:])
    machine.fleetprof(*collect[1:])
    assert list(names_by_pid(machine.logdir)) == [host.pid]


def test_each_wrong_credential_is_refused_with_its_cause(machine, certs):
    other = Certs(machine, "other")
    host = machine.serve(PUPPET, run_options=[*certs.mutual_agent, *certs.with_token])
    for options, cause in [
        ([], "may require TLS"),
        (["--tls"], "does not trust"),
        (other.mutual_client, "does not trust"),
        ([*certs.mutual_client, "--tls-server-name", "elsewhere"], "--tls-server-name"),
        (certs.trust, "--tls-cert"),
        (["--tls-cert", other.client, *certs.trust], "--tls-cert"),
        (certs.mutual_agent, "--tls-cert"),  # An agent's certificate is not a client's.
        ([*certs.mutual_client, *other.with_token], "refused the token"),
    ]:
        said = refusal(machine, host.address, *options)
        assert cause in said and other.token.read_text().strip() not in said, options
    machine.fleetprof("list", f"pid:{host.pid}", *other.mutual_client)  # The local socket needs none of it.
    assert host.finish() == "" and host.errors() == ""


def test_tls_never_falls_back_to_plaintext(machine, certs):
    host = machine.serve(PUPPET)
    assert "does not speak TLS" in refusal(machine, host.address, *certs.trust)
    variables = {"FLEETPROF_CLIENT_TLS_CA": str(certs.ca)}
    assert "does not speak TLS" in refusal(machine, host.address, env=variables)
    machine.fleetprof("list", host.address, "--insecure", env=variables)


def test_every_service_needs_the_token(machine, certs):
    host = machine.serve(PUPPET, run_options=certs.with_token)
    token = certs.token.read_text().strip()
    with plain_channel(host.address) as channel:
        for method in [
            "/fleetprof.v1.Agent/GetStatus",
            "/fleetprof.v1.Agent/Release",
            "/tensorflow.ProfilerService/Terminate",
            "/grpc.health.v1.Health/Check",
            "/grpc.reflection.v1.ServerReflection/ServerReflectionInfo",
        ]:
            for wrong in ([], bearer(""), bearer(token[:-1]), bearer(token + "0"), [("authorization", token)]):
                assert call(channel, method, metadata=wrong) == "UNAUTHENTICATED", (method, wrong)
            assert call(channel, method, metadata=bearer(token)) == "OK", method
        assert call(channel, metadata=[("fleetprof-caller", "loopback tls")]) == "UNAUTHENTICATED"


def test_a_token_goes_unencrypted_only_to_loopback(machine, certs):
    def in_a_network_with_another_address():
        os.unshare(os.CLONE_NEWNET)  # Only for this thread, and the processes that it starts.
        with socket.socket() as control:
            fcntl.ioctl(control, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
            fcntl.ioctl(
                control, SIOCSIFADDR, struct.pack("16sH2x4s16x", b"lo:1", socket.AF_INET, bytes([192, 0, 2, 1]))
            )
        machine.serve(PUPPET, address="0.0.0.0:9012", run_options=[*certs.with_token, "--insecure"])
        machine.fleetprof("list", "127.0.0.1:9012", *certs.with_token)
        assert "was not sent" in refusal(machine, "192.0.2.1:9012", *certs.with_token)
        machine.fleetprof("list", "192.0.2.1:9012", *certs.with_token, "--insecure")

    require_isolation()
    machine.env["no_grpc_proxy"] = "192.0.2.1"
    with concurrent.futures.ThreadPoolExecutor(1) as thread:
        thread.submit(in_a_network_with_another_address).result()


def test_tokens_rotate_on_an_open_connection(machine, certs):
    host = machine.serve(PUPPET, run_options=["--tls-cert", certs.agent, *certs.with_token])
    old = certs.token.read_text().strip()
    with certs.channel(host.address) as channel:

        def accepted():
            return [call(channel, metadata=bearer(token)) == "OK" for token in (old, NEW_TOKEN)]

        assert accepted() == [True, False]
        certs.token.write_text(f"# on call\r\n{NEW_TOKEN}\r\n\r\n  {old}  ", encoding="utf-8-sig")
        assert accepted() == [True, True]
        certs.token.write_text(NEW_TOKEN, encoding="utf-16")
        assert accepted() == [False, True]
        certs.token.write_text("")
        assert accepted() == [False, False]
    (line,) = host.errors().splitlines()
    assert "holds no token" in line


def test_a_running_client_follows_its_token_file(machine, certs):
    host = machine.serve_python(WORK + "work('job'); print('ready'); input()", run_options=certs.with_token)
    capture = machine.spawn(
        FLEETPROF, "capture", host.address, "--duration", "9m", "--logdir", "logs", *certs.with_token
    )

    def state():
        return (machine.fleetprof_json("list", f"pid:{host.pid}")["processes"][0]["session"] or {}).get("state")

    wait_until(lambda: state() == "recording", "the capture to begin")
    certs.token.write_text(f"{NEW_TOKEN}\n{certs.token.read_text()}")
    time.sleep(1.1)  # A client looks at its files once a second.
    certs.token.write_text(NEW_TOKEN)
    capture.send_signal(signal.SIGINT)
    capture.finish()
    assert names_by_pid(machine.logdir) == {host.pid: {"job"}}


def test_certificates_rotate_and_a_half_done_rotation_keeps_the_last_pair(machine, certs):
    key = shutil.copy(certs.agent, machine.folder / "key.pem")
    host = machine.serve(PUPPET, run_options=["--tls-cert", certs.agent, "--tls-key", key])
    first = served_certificate(host.address, certs)
    machine.fleetprof("certs", certs.folder, "--renew", "--name", "*.gpu.test", "--name", "192.0.2.7")
    assert served_certificate(host.address, certs) == served_certificate(host.address, certs) == first
    shutil.copy(certs.agent, key)
    names = served_certificate(host.address, certs)["subjectAltName"]
    assert {("DNS", "*.gpu.test"), ("IP Address", "192.0.2.7")} < set(names)
    machine.fleetprof("list", host.address, *certs.trust, "--tls-server-name", "seven.gpu.test")
    (line,) = host.errors().splitlines()
    assert "is not that of the certificate" in line and "last good version" in line


def test_an_authority_that_is_taken_out_is_refused_on_an_open_connection(machine, certs):
    other = Certs(machine, "other")
    trusted = machine.folder / "clients.pem"
    trusted.write_text(certs.ca.read_text())
    host = machine.serve(PUPPET, run_options=["--tls-cert", certs.agent, "--tls-ca", trusted])
    with certs.channel(host.address) as channel:
        assert call(channel) == "OK"
        trusted.write_text(certs.ca.read_text() + other.ca.read_text())
        machine.fleetprof("list", host.address, "--tls-cert", other.client, *certs.trust)
        assert call(channel) == "OK"
        trusted.write_text(other.ca.read_text())
        assert call(channel) == "UNAUTHENTICATED"


def test_clients_of_an_intermediate_authority_are_told_apart_by_name(machine, certs):
    issue(machine, "root", None, [])
    issue(machine, "middle", "root", ["basicConstraints=critical,CA:TRUE"])
    leaf = "basicConstraints=CA:FALSE"
    issue(machine, "hub", "middle", [leaf, "subjectAltName=URI:spiffe://test/hub"], "ed25519")
    issue(machine, "alice", "middle", [leaf], "ec", "-pkeyopt", "ec_paramgen_curve:P-384")
    issue(machine, "web", "middle", [leaf, "subjectAltName=DNS:alice.test"], "ed25519")
    issue(
        machine, "old", "middle", [leaf], "ed25519", "-not_before", "20200101000000Z", "-not_after", "20200201000000Z"
    )
    options = ["--tls-cert", certs.agent, "--tls-ca", "root.pem", "--tls-clients", "alice,spiffe://test/hub,old,web"]
    owner = machine.serve(PUPPET, run_options=options)
    machine.serve(PUPPET, run_options=options, address=owner.address)

    def login(name):
        chain = machine.folder / f"{name}.pem"
        chain.write_text(chain.read_text() + (machine.folder / "middle.pem").read_text())
        return ["--tls-cert", chain, "--tls-key", f"{name}.key", *certs.trust]

    for name in ("hub", "alice"):
        assert len(machine.fleetprof_json("list", owner.address, *login(name))["processes"]) == 2
    assert "FLEETPROF_TLS_CLIENTS" in refusal(machine, owner.address, *login("web"))
    assert "--tls-cert" in refusal(machine, owner.address, *login("old"))


def test_a_bad_key_closes_the_port_until_it_is_mended_and_spares_the_host(machine, certs):
    key = machine.folder / "key.pem"
    host = preloaded(machine, TLS_CERT=certs.agent, TLS_KEY=key)
    for spoil, cause in [
        (lambda: None, "No such file"),
        (lambda: key.write_bytes(bytes(range(256))), "holds no private key"),
        (lambda: shutil.copy(certs.client, key), "is not that of the certificate"),
        (
            lambda: machine.run(OPENSSL, "pkey", "-in", certs.agent, "-aes256", "-passout", "pass:1234", "-out", key),
            "passphrase",
        ),
        (lambda: (key.unlink(), machine.run("mkfifo", key)), "not a regular file"),
    ]:
        spoil()
        with pytest.raises((ssl.SSLError, ConnectionError)):
            served_certificate(host.address, certs)
        assert cause in host.errors().splitlines()[-1]
        assert (
            cause
            in machine.fleetprof("run", "--tls-cert", certs.agent, "--tls-key", key, "--", "true", status=2).stderr
        )
    machine.fleetprof("list", f"pid:{host.pid}")
    key.unlink()
    key.write_text("".join(f"    {line}\r\n" for line in certs.agent.read_text().splitlines()))  # As pasted from YAML.
    machine.fleetprof("list", host.address, *certs.trust)
    assert host.finish() == "" and len(host.errors().splitlines()) == 5


def test_a_secret_in_place_of_its_file_is_not_printed(machine, certs):
    secret = certs.token.read_text().strip()
    host = preloaded(machine, TOKEN_FILE=secret)
    said = refusal(machine, host.address, *certs.with_token)
    said += machine.fleetprof("list", host.address, "--token-file", secret, status=2).stderr
    said += machine.fleetprof("run", "--token-file", secret, "--", "true", status=2).stderr
    said += host.errors()
    assert said.count("cannot read the token file") == 3 and secret not in said


def test_hostile_openssl_settings_change_nothing(machine, certs):
    fips = machine.folder / "fips.cnf"
    fips.write_text(
        "config_diagnostics = 1\nopenssl_conf = init\n[init]\nproviders = providers\nalg_section = algorithms\n"
        "[providers]\nfips = fips\n[fips]\nactivate = 1\n[algorithms]\ndefault_properties = fips=yes\n"
    )
    hostile = {name: str(fips) for name in ("OPENSSL_CONF", "FLEETPROF_OPENSSL_CONF", "SSL_CERT_FILE")}
    hostile |= {"OPENSSL_MODULES": "/nowhere", "OPENSSL_ia32cap": "0", "GRPC_SSL_CIPHER_SUITES": "NONE"}
    hostile |= {"SSLKEYLOGFILE": str(machine.folder / "keys.log")}
    assert machine.run(OPENSSL, "rand", "1", env=hostile, status=None).returncode != 0
    host = machine.serve(PUPPET, run_options=[*certs.mutual_agent, *certs.with_token], env=hostile)
    machine.fleetprof("certs", certs.folder, "--renew", env=hostile)
    machine.fleetprof("list", host.address, *certs.mutual_client, *certs.with_token, env=hostile)
    assert host.finish() == "" and host.errors() == "" and not (machine.folder / "keys.log").exists()


def test_a_renewal_keeps_the_names_unless_it_is_given_others(machine):
    def names(file):
        text = machine.run(OPENSSL, "x509", "-in", f"tls/{file}.pem", "-noout", "-ext", "subjectAltName").stdout
        return text.splitlines()[1].strip()

    machine.fleetprof("certs", "tls", "--name", "gpu-7", "--name", "192.0.2.7", "--client-name", "spiffe://a/hub")
    agents = names("agent")
    machine.fleetprof("certs", "tls", "--renew")
    assert "gpu-7" in agents and (names("agent"), names("client")) == (agents, "URI:spiffe://a/hub")
    machine.fleetprof("certs", "tls", "--renew", "--client-name", "other")
    assert (names("agent"), names("client")) == (agents, "DNS:other")


def test_certs_keeps_secrets_private_and_replaces_nothing(machine, certs):
    before = {file.name: file.read_bytes() for file in certs.folder.iterdir()}
    modes = {file.name: stat.S_IMODE(file.stat().st_mode) for file in certs.folder.iterdir()}
    assert modes == {"ca.pem": 0o644, "ca-key.pem": 0o600, "agent.pem": 0o600, "client.pem": 0o600, "token": 0o600}
    assert re.fullmatch(rb"[0-9a-f]{64}\n", before["token"])
    machine.run(OPENSSL, "verify", "-x509_strict", "-purpose", "sslclient", "-CAfile", certs.ca, certs.client)
    assert "--renew" in machine.fleetprof("certs", certs.folder, status=1).stderr
    assert (
        "not a host's name" in machine.fleetprof("certs", certs.folder, "--renew", "--name", "a,DNS:b", status=2).stderr
    )
    assert "needs ca.pem" in machine.fleetprof("certs", "absent", "--renew", status=1).stderr
    assert before == {file.name: file.read_bytes() for file in certs.folder.iterdir()}
