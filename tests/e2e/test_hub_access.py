"""Who may use the hub, and from where."""

import json
import os
import ssl

import pytest

from tests.harness.chrome import training
from tests.harness.hub import Hub, run_folder
from tests.harness.machine import free_address, wait_until
from tests.harness.paths import BUILD_ENV
from tests.harness.tls import Certs

VIEWER, OPERATOR = "viewer-token-0123456789", "operator-token-0123456789"
ACTIONS = [
    ("POST", "captures"),
    ("POST", "captures/1/stop"),
    ("POST", "captures/1/cancel"),
    ("POST", "rules"),
    ("POST", "uploads"),
    ("PATCH", "runs/job"),
    ("DELETE", "runs/job"),
    ("DELETE", "runs/job/index"),
]
ON_A_RUN = "archive export overview kernels operators flame comparison tracks picture slice search totals files/a.json"
QUESTIONS = ["fleet", "captures", "captures/1", "incidents", "journal", "runs", "runs/job"]
QUESTIONS += [f"runs/job/{name}" for name in ON_A_RUN.split()]


@pytest.fixture
def tokens(machine):
    training().write(run_folder(machine, "job") / "trace.json")
    path = machine.folder / "tokens"
    path.write_text(f"\ufeff# Who may\r\nviewer vera {VIEWER}\r\n\r\noperator\totto  {OPERATOR}\r\n")
    return path


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


def test_beyond_loopback_it_starts_only_with_a_login_and_tls(machine, tokens):
    def refusal(*options):
        return machine.fleetprof("serve", "--logdir", "logs", *options, status=2).stderr

    assert "needs a login" in refusal("--listen", "0.0.0.0:9020")
    assert "needs a login" in refusal("--url", "https://hub.example.com")
    assert "needs a login" in refusal("--allow-host", "hub.example.com")
    assert "needs TLS" in refusal("--listen", "0.0.0.0:9020", "--tokens", tokens)
    assert "needs TLS" in refusal("--url", "http://hub.example.com", "--tokens", tokens)
    tokens.write_text("viewer vera secret\n")
    assert "line 1: a token needs 16" in (said := refusal("--tokens", tokens)) and "secret" not in said
    tokens.write_text("# nobody\n")
    assert "has no line" in refusal("--tokens", tokens)
    taken = Hub(machine).address
    options = "--logdir", "logs", "--cache", "cache", "--listen", taken
    assert "already in use" in machine.fleetprof("serve", *options, status=1).stderr


def test_viewers_look_and_operators_act_over_tls(machine, tokens):
    subject = "-subj", "/CN=hub", "-addext", "subjectAltName=IP:127.0.0.1"
    machine.run(
        BUILD_ENV / "bin/openssl",
        "req",
        "-x509",
        "-newkey",
        "ed25519",
        "-nodes",
        *subject,
        "-keyout",
        "key",
        "-out",
        "cert",
    )
    options = "--tokens", tokens, "--https-cert", "cert", "--https-key", "key"
    trust = ssl.create_default_context(cafile=machine.folder / "cert")
    everywhere = "0.0.0.0" if os.environ.get("FLEETPROF_ISOLATED") == "1" else "127.0.0.1"
    hub = Hub(machine, *options, address=free_address().replace("127.0.0.1", everywhere), tls=trust)
    for method, path in ACTIONS + [("GET", question) for question in QUESTIONS]:
        hub.refusal(401, method, path, headers=bearer(OPERATOR[:-1]))
    for method, path in ACTIONS:
        assert "vera is a viewer" in hub.refusal(403, method, path, headers=bearer(VIEWER))
    assert [hub.request("GET", path).status for path in ("/healthz", "/", "/metrics")] == [200, 200, 401]
    assert hub.get("session")["hub"] is None
    assert list(hub.runs(headers=bearer(VIEWER))) == ["job"]

    hub.refusal(401, "POST", "session", {"token": "not-a-token-0123456789"})
    cookie = hub.request("POST", "/api/session", {"token": OPERATOR}).headers["Set-Cookie"]
    assert OPERATOR not in cookie and cookie.endswith("; HttpOnly; SameSite=Strict; Secure")
    session = {"Cookie": "theme=dark; " + cookie.split(";")[0]}
    hub.refusal(401, "GET", "runs", headers={"Cookie": session["Cookie"].replace("session=1", "session=2")})
    Hub(machine, "--tokens", tokens).call("PATCH", "runs/job", {"pinned": True}, headers=session)
    assert hub.get("journal", headers=session)["entries"][0]["user"] == "otto"
    tokens.write_text(f"viewer vera {VIEWER}\n")
    Hub(machine, "--tokens", tokens).refusal(401, "GET", "runs", headers=session)


def test_tokens_change_with_no_restart_and_a_bad_file_lets_nobody_in(machine, tokens):
    hub = Hub(machine, "--tokens", tokens)
    session = {"Cookie": hub.request("POST", "/api/session", {"token": OPERATOR}).headers["Set-Cookie"].split(";")[0]}

    def replace(text):
        tokens.with_suffix(".new").write_text(text)
        tokens.with_suffix(".new").rename(tokens)

    def statuses():
        return [hub.request("GET", "/api/runs", headers=login).status for login in (session, bearer(VIEWER), {})]

    assert statuses() == [200, 200, 401]
    replace(f"viewer vera {VIEWER}\n")
    wait_until(lambda: statuses() == [401, 200, 401], "the withdrawal")
    replace(f"viewer {VIEWER}\n")
    assert hub.process.read_line().startswith("tokens failed: line 1: write")
    assert statuses() == [401, 401, 401]
    replace(f"operator otto {OPERATOR}\n")
    wait_until(lambda: statuses() == [200, 401, 401], "the repair")
    assert b'faults_total{task="tokens"} 1\n' in hub.request("GET", "/metrics", headers=session).data


def test_a_renewed_certificate_is_served_with_its_chain_once_its_key_has_come(machine):
    old, new = Certs(machine, "old"), machine.folder / "root.pem"
    openssl = BUILD_ENV / "bin/openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes"
    middle = "-subj /CN=middle -CA root.pem -CAkey root.key -keyout middle.key -out middle.pem"
    leaf = "-subj /CN=hub -addext subjectAltName=IP:127.0.0.1 -CA middle.pem -CAkey middle.key -keyout leaf.key"
    machine.run(*openssl, "-subj", "/CN=root", "-keyout", "root.key", "-out", new)
    machine.run(*openssl, *middle.split())
    chain = machine.run(*openssl, *leaf.split()).stdout + (machine.folder / "middle.pem").read_text()
    key = machine.folder / "key"
    key.write_text(old.agent.read_text())
    hub = Hub(machine, "--https-cert", old.agent, "--https-key", key)

    def is_trusted(authority):
        hub.tls = ssl.create_default_context(cafile=authority)
        try:
            return hub.request("GET", "/healthz").status == 200
        except ssl.SSLCertVerificationError:
            return False

    (machine.folder / "leaf.key").rename(key)
    assert "is not that of the certificate" in hub.process.read_line()
    assert is_trusted(old.ca) and not is_trusted(new)
    options = "--logdir", "logs", "--cache", "cache", "--https-cert", old.agent, "--https-key", key
    assert "is not that of the certificate" in machine.fleetprof("serve", *options, status=1).stderr
    old.agent.write_text(chain)
    wait_until(lambda: is_trusted(new), "the new certificate")
    assert not is_trusted(old.ca)


def test_a_proxys_header_counts_only_from_the_proxy(machine, tokens):
    options = "--proxy-header", "X-Forwarded-User", "--proxy-from", "127.0.0.2/31", "--operator", "otto"
    hub = Hub(machine, *options, "--url", "https://tools.example.com/perf/hub")
    assert hub.url == "https://tools.example.com/perf/hub/"

    def pin(user, source, prefix="/perf/hub", **more):
        headers = {"x-forwarded-user": user, "Host": "tools.example.com", "Origin": "https://tools.example.com", **more}
        return hub.request("PATCH", prefix + "/api/runs/job", {"pinned": True}, headers, source).status

    assert pin("otto", "127.0.0.1", **{"X-Forwarded-For": "127.0.0.2"}) == pin("otto", "127.0.0.4") == 401
    assert (pin("", "127.0.0.3"), pin("vera", "127.0.0.3")) == (401, 403)
    assert pin("otto", "127.0.0.3") == pin("otto", "127.0.0.2", prefix="", Host=hub.address) == 200
    assert hub.request("GET", "/perf/hub").headers["Location"] == "hub/"


def test_other_sites_and_other_names_are_turned_away(machine, tokens):
    hub = Hub(machine)
    for headers in (
        {"Host": "rebound.example.com"},
        {"Host": "localhost.example.com:80"},
        {"Origin": "https://other.example.com"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "same-site"},
    ):
        hub.refusal(403, "DELETE", "runs/job", headers=headers)
        hub.refusal(403, "GET", "runs", headers=headers)
    assert list(hub.runs(headers={"Host": "localhost:8080", "Origin": "http://localhost:8080"})) == ["job"]
    page = hub.request("GET", "/", headers={"Sec-Fetch-Site": "cross-site"})
    assert page.status == 200 and "frame-ancestors 'none'" in page.headers["Content-Security-Policy"]


def test_no_path_leaves_the_logdir(machine, tokens):
    hub = Hub(machine)
    (run_folder(machine, "job") / "link.txt").symlink_to(tokens)
    up = "..%2F..%2F..%2F"
    for method, path, status in (
        ("GET", f"runs/job/files/{up}..%2Ftokens", 400),
        ("GET", f"runs/{up}/files/tokens", 400),
        ("GET", "runs/job/files/../../../../tokens", 404),
        ("GET", "runs/job/files/trace.json%00", 400),
        ("GET", "runs/job/files/link.txt", 403),
        ("GET", "runs/job/archive", 403),
        ("GET", "runs/job/comparison?before=..", 400),
        ("DELETE", "runs/..", 400),
        ("DELETE", "runs/", 400),
        ("POST", f"uploads?name={up}x.json", 400),
        ("POST", f"uploads?name=x.json&run={up}", 400),
    ):
        hub.refusal(status, method, path, json.dumps([]) if method == "POST" else None)
    hub.call("DELETE", "runs/job")
    assert VIEWER in tokens.read_text() and not list(machine.folder.rglob("x.json"))
