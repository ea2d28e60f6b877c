"""Every command with a logdir in S3, on SeaweedFS."""

import collections
import json
import os
import random
import ssl
import time
import urllib.parse

import pytest

from tests.harness.hub import Hub
from tests.harness.machine import wait_until
from tests.harness.paths import BUILT, FLEETPROF
from tests.harness.puppet import Puppet
from tests.harness.s3 import KEYS, READER_KEYS, WRITE_ONLY_KEYS, Front, Seaweed
from tests.harness.tls import Certs
from tests.harness.traces import Trace
from tests.harness.watch import Watcher, do, start_ranks

PREFIX = "a b/ü+&=%2F?#<x>/logs"
NO_KEYS = dict.fromkeys(KEYS, "")


@pytest.fixture(scope="module")
def seaweed(tmp_path_factory):
    server = Seaweed(tmp_path_factory.mktemp("seaweed"))
    yield server
    server.close()


class Bucket:
    def __init__(self, seaweed):
        self.seaweed = seaweed
        self.name = seaweed.new_bucket()
        self.front = Front(seaweed)
        self.logdir = f"s3://{self.name}/{PREFIX}"

    def path(self, location):
        return location.replace("s3://", "/buckets/")

    def files(self):
        return sorted(path.replace("/buckets/", "s3://") for path in self.seaweed.files(f"/buckets/{self.name}"))

    def read(self, location):
        return self.seaweed.read(self.path(location))

    def write(self, location, content):
        assert self.seaweed.write(self.path(location), content)


@pytest.fixture
def bucket(seaweed, machine):
    bucket = Bucket(seaweed)
    (machine.folder / "scratch").mkdir()
    machine.env = {name: value for name, value in machine.env.items() if not name.upper().startswith(("AWS_", "XDG_"))}
    machine.env |= KEYS | {"AWS_ENDPOINT_URL": bucket.front.url, "no_proxy": "*"}
    machine.env |= {"HOME": str(machine.folder), "TMPDIR": str(machine.folder / "scratch")}
    yield bucket
    bucket.front.close()
    assert not list((machine.folder / "scratch").iterdir())


def chrome(*names):
    return json.dumps(
        [{"ph": "X", "pid": 1, "tid": 1, "ts": i, "dur": 1, "name": name} for i, name in enumerate(names)]
    ).encode()


@pytest.fixture
def large(machine):
    """A trace whose conversion takes three parts."""
    noise = random.Random(1)
    (machine.folder / "large.json").write_bytes(chrome(*(noise.randbytes(450).hex() for _ in range(36_000))))
    machine.fleetprof("convert", "large.json", "expected.json")
    expected = (machine.folder / "expected.json").read_bytes()
    assert 32 << 20 < len(expected) < 48 << 20
    return expected


def names(machine, location, **options):
    rows = machine.fleetprof("query", location, "SELECT name FROM events ORDER BY name", "--csv", **options).stdout
    return rows.split()[1:]


def collect(machine, puppet, logdir, *options, **keywords):
    return machine.fleetprof_json("collect", puppet.address, "--logdir", logdir, *options, **keywords)


def test_every_command_reads_and_writes_a_bucket(machine, bucket):
    puppet = Puppet(machine, env={"RANK": "0"})
    puppet.record("scopes", 60_000)
    first = collect(machine, puppet, bucket.logdir + "/", "--part-size", "1MiB")
    parts = first["processes"][0]["files"]
    assert len(parts) > 1 and set(parts) < set(bucket.files())
    assert sum(len(Trace(bucket.read(part)).named("work")) for part in parts) == 60_000
    puppet.do("keep_stepping")
    machine.serve(puppet.host.args[-1], env={"RANK": "1"}, address=puppet.address).send("keep_stepping -")
    second = machine.fleetprof_json("capture", puppet.address, "--steps", "8", "--logdir", bucket.logdir)
    assert second["run"].startswith(bucket.logdir + "/plugins/profile/") and second["run"] != first["run"]

    for location in (bucket.logdir, bucket.logdir + "/plugins/profile/", second["run"]):
        summary = machine.fleetprof_json("summary", location)
        assert summary["path"] == second["run"]
        assert [process["file"] for process in summary["processes"]] == [
            p["files"][0] for p in sorted(second["processes"], key=lambda p: p["identity"]["rank"])
        ]
    machine.fleetprof("diff", first["run"], second["run"])
    assert machine.fleetprof_json("stragglers", bucket.logdir)["missing"] == []
    count = "SELECT count(DISTINCT run), count(*) FILTER (name = 'work') FROM events"
    assert machine.fleetprof("query", bucket.logdir, count, "--csv").stdout.split()[-1] == "2,60000"
    machine.fleetprof("convert", parts[0], f"s3://{bucket.name}/all.json")
    assert (
        sum(event["name"] == "work" for event in json.loads(bucket.read(f"s3://{bucket.name}/all.json"))["traceEvents"])
        == 60_000
    )
    assert not (machine.folder / "s3:").exists()

    bucket.seaweed.remove(bucket.path(parts[1]))
    assert "is in the run's manifest, but is gone" in machine.fleetprof("summary", first["run"], status=3).stderr


def test_shards_write_one_run(machine, bucket):
    puppets = [Puppet(machine) for _ in range(3)]
    for puppet in puppets:
        puppet.do("keep_stepping")
    shared = ["--run", "together", "--start-at", time.time() + 2, "--duration", "200ms", "--logdir", bucket.logdir]
    targets = [puppet.address for puppet in puppets]
    for shard in [machine.spawn(FLEETPROF, "capture", *targets, *shared, "--shard", f"{n}/2") for n in range(2)]:
        shard.finish()
    summary = machine.fleetprof_json("summary", bucket.logdir)
    assert summary["path"].endswith("/together") and len(summary["processes"]) == 3


def test_the_hub_opens_a_run_in_a_bucket(machine, bucket):
    bucket.write(bucket.logdir + "/plugins/profile/first/t.json", chrome("found"))
    hub = Hub(machine, logdir=bucket.logdir)
    assert list(wait_until(hub.runs, "the run")) == ["first"]
    hub.open("first")


def test_a_bucket_keeps_the_contract_that_a_folder_does(machine, bucket):
    machine.run(BUILT / "client/store/store_test", env={"FLEETPROF_TEST_LOGDIR": bucket.logdir})
    assert any("CreateNeverReplaces" in file for file in bucket.files())


def test_a_large_file_survives_faults_at_every_step(machine, bucket, large):
    attempts = collections.Counter()

    def fault(exchange):
        step = f"{exchange.command} {exchange.path}"
        attempts[step] += 1
        if exchange.command == "GET" and exchange.path.endswith(".json"):
            return exchange.relay(cut_after=3 << 20)  # More often than a request may fail.
        if exchange.command == "POST" and "uploadId" in step:
            return {1: lambda: exchange.refuse(200, "InternalError"), 2: exchange.lose_reply}.get(
                attempts[step], bool
            )()
        if "partNumber=2" in step and attempts[step] == 2:
            exchange.body = b"spoilt" + exchange.body[6:]
        return attempts[step] == 1 and exchange.refuse(503, "SlowDown")

    bucket.front.fault = fault
    out = bucket.logdir + "/large.json"
    machine.fleetprof("convert", "large.json", out)
    assert bucket.files() == [out] and bucket.read(out) == large
    assert len([step for step in attempts if "partNumber" in step]) == 3
    machine.fleetprof("summary", out)
    (copy,) = (machine.folder / ".cache").rglob("large.json")
    assert copy.read_bytes() == large


def test_an_upload_that_fails_or_loses_a_race_leaves_nothing_and_replaces_nothing(machine, bucket, large):
    out = bucket.logdir + "/out.json"
    bucket.front.fault = lambda exchange: "partNumber=3" in exchange.path and exchange.refuse(500, "InternalError")
    said = machine.fleetprof("convert", "large.json", out, env={"AWS_MAX_ATTEMPTS": "2"}, status=1).stderr
    assert f"cannot write {out}" in said and "InternalError" in said and "2 attempts" in said
    assert bucket.files() == []

    # The rival comes after the last look, so only the request's own condition can stop it.
    bucket.front.fault = lambda exchange: "If-None-Match" in exchange.headers and bucket.write(out, b"a rival's")
    (machine.folder / "small.json").write_bytes(chrome("small"))
    for source in ("large.json", "small.json"):
        bucket.seaweed.remove(bucket.path(out))
        assert "it exists" in machine.fleetprof("convert", source, out, status=1).stderr
        assert bucket.files() == [out] and bucket.read(out) == b"a rival's"
    assert "--force" in machine.fleetprof("convert", "small.json", out, status=1).stderr
    machine.fleetprof("convert", "small.json", out, "--force")
    assert names(machine, out) == ["small"]


def test_a_lost_reply_makes_no_second_copy_and_a_taken_name_is_not_replaced(machine, bucket):
    puppet = Puppet(machine)
    lost = set()
    bucket.front.fault = lambda e: e.command == "PUT" and e.path not in lost and (lost.add(e.path) or e.lose_reply())
    puppet.record("scopes", 10)
    (part,) = collect(machine, puppet, bucket.logdir)["processes"][0]["files"]
    assert part.endswith(f"pid{puppet.pid}.xplane.pb") and len(bucket.files()) == 3  # With its record and the claim.

    def rival(exchange):
        if exchange.command == "PUT" and exchange.path.endswith(f"pid{puppet.pid}.fleetprof.json"):
            bucket.write("s3:/" + urllib.parse.unquote(exchange.path), b"a rival's")

    bucket.front.fault = rival
    puppet.record("scopes", 10)
    result = collect(machine, puppet, bucket.logdir)
    stem = part[part.rindex("/") : -len(".xplane.pb")]
    left = {file.removeprefix(result["run"]) for file in bucket.files() if file.startswith(result["run"] + stem)}
    assert left == {f"{stem}.fleetprof.json", f"{stem}-2.fleetprof.json", f"{stem}-2.xplane.pb"}
    assert bucket.read(f"{result['run']}{stem}.fleetprof.json") == b"a rival's"


def test_the_agent_keeps_a_trace_that_could_not_be_uploaded(machine, bucket):
    puppet = Puppet(machine)
    puppet.record("scopes", 10)
    bucket.front.fault = lambda e: e.command == "PUT" and ".fleetprof.json" in e.path and e.refuse(403, "QuotaExceeded")
    (process,) = collect(machine, puppet, bucket.logdir, status=1)["processes"]
    assert "QuotaExceeded" in process["error"] and process["collectable"] and bucket.files() == []
    bucket.front.fault = lambda exchange: False
    (part,) = collect(machine, puppet, bucket.logdir, env=WRITE_ONLY_KEYS)["processes"][0]["files"]
    assert len(Trace(bucket.read(part)).named("work")) == 10


def test_a_bucket_that_cannot_be_written_fails_before_anything_is_recorded(machine, bucket):
    puppet = Puppet(machine)
    for logdir, env, status, cause in [
        (bucket.logdir, READER_KEYS, 1, "AccessDenied"),
        (bucket.logdir, {"AWS_SECRET_ACCESS_KEY": "wrong-secret"}, 1, "SignatureDoesNotMatch"),
        (bucket.logdir, {"AWS_SECRET_ACCESS_KEY": ""}, 1, "no secret access key"),
        (bucket.logdir, NO_KEYS, 1, "No AWS credentials were found"),
        (bucket.logdir, {"AWS_SESSION_TOKEN": "a\r\nX-Secret: 1"}, 1, "control character"),
        (bucket.logdir, {"AWS_ENDPOINT_URL_S3": "http://127.0.0.1:1", "AWS_MAX_ATTEMPTS": "1"}, 1, "127.0.0.1:1"),
        (bucket.logdir, {"TMPDIR": "/nowhere"}, 1, "Set TMPDIR"),
        (bucket.logdir, {"AWS_ENDPOINT_URL": "127.0.0.1:9000"}, 2, "must begin with https://"),
        (bucket.logdir, {"AWS_PROFILE": "absent"}, 2, "'absent'"),
        ("s3://", {}, 2, "s3://BUCKET/PREFIX"),
        (f"s3://{bucket.name}/../other", {}, 2, "'..'"),
    ]:
        said = machine.fleetprof(
            "capture", puppet.address, "--duration", "9m", "--logdir", logdir, env=env, status=status
        ).stderr
        assert cause in said and "-secret" not in said.lower(), said
    assert puppet.session() is None and bucket.files() == []
    assert "NoSuchBucket" in machine.fleetprof("summary", "s3://absent/logs", status=1).stderr
    assert f"no trace in {bucket.logdir}" in machine.fleetprof("summary", bucket.logdir, status=1).stderr


def test_keys_come_from_a_profile_a_process_or_a_web_identity(machine, bucket):
    key, secret = KEYS.values()
    trace = bucket.logdir + "/t.json"
    bucket.write(trace, chrome("found"))
    (machine.folder / ".aws").mkdir()
    credentials = "; mine\r\n[default]\r\naws_access_key_id=no\r\n\r\n[ work ]\r\n"
    credentials += f'AWS_ACCESS_KEY_ID =\xa0{key} # ci\r\naws_secret_access_key = "{secret}"'
    (machine.folder / ".aws/credentials").write_text(credentials, encoding="utf-8-sig")
    (machine.folder / "keys.json").write_text(json.dumps({"Version": 1, "AccessKeyId": key, "SecretAccessKey": secret}))
    (machine.folder / ".aws/config").write_text(
        "[profile work]\nendpoint_url = http://127.0.0.1:1\nservices = own\n"
        f"[services own]\ns3 =\n  endpoint_url = {bucket.front.url}\n"
        "[profile tool]\ncredential_process = cat keys.json\n[profile sso]\nsso_session = x\n"
    )
    machine.fleetprof("summary", trace, env=NO_KEYS | {"AWS_PROFILE": "work", "AWS_ENDPOINT_URL": ""})
    machine.fleetprof("summary", trace, env=NO_KEYS | {"AWS_PROFILE": "tool"})
    assert (
        "export-credentials"
        in machine.fleetprof("summary", trace, env=NO_KEYS | {"AWS_PROFILE": "sso"}, status=1).stderr
    )

    forms = []

    def sts(exchange):
        if exchange.path != "/":
            return False
        forms.append(urllib.parse.parse_qs(exchange.body.decode()))
        keys = f"<AccessKeyId>{key}</AccessKeyId><SecretAccessKey>{secret}</SecretAccessKey>"
        return exchange.reply(
            200, f"<Credentials>{keys}<Expiration>2001-01-01T00:00:00Z</Expiration></Credentials>".encode()
        )

    bucket.front.fault = sts
    (machine.folder / "jwt").write_text("a.b+c&d\n")
    machine.fleetprof(
        "summary", bucket.logdir, env=NO_KEYS | {"AWS_ROLE_ARN": "arn:role", "AWS_WEB_IDENTITY_TOKEN_FILE": "jwt"}
    )
    assert (forms[0]["WebIdentityToken"], forms[0]["RoleArn"]) == (["a.b+c&d"], ["arn:role"])
    assert len(forms) > 1  # Keys that have expired are renewed.


def test_https_checks_the_server_and_follows_the_buckets_region(machine, bucket):
    certs = Certs(machine)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certs.agent)
    front = Front(bucket.seaweed, context)
    moved = {"x-amz-bucket-region": "eu-north-1"}
    front.fault = lambda e: (
        "/eu-north-1/" not in e.headers["Authorization"] and e.refuse(301, "PermanentRedirect", moved)
    )
    bucket.write(bucket.logdir + "/t.json", chrome("found"))
    (machine.folder / "broken.cnf").write_text("config_diagnostics = 1\nopenssl_conf = absent\n")
    env = {"AWS_ENDPOINT_URL": front.url, "OPENSSL_CONF": "broken.cnf"}
    assert "certificate" in machine.fleetprof("summary", bucket.logdir, env=env, status=1).stderr and front.seen == []
    machine.fleetprof("summary", bucket.logdir, env=env | {"AWS_CA_BUNDLE": str(certs.ca)})
    front.close()


def test_the_cache_follows_the_bucket_and_stays_within_its_size(machine, bucket):
    def downloads(location, expected, **options):
        bucket.front.seen.clear()
        assert names(machine, location, **options) == expected
        return [step.rsplit("/", 1)[1] for step in bucket.front.seen if step.startswith("GET") and "?" not in step]

    folder = f"s3://{bucket.name}/ranks"
    for index in range(1001):  # The traces are on the list's second page.
        bucket.write(f"{folder}/checkpoint{index}.pt", b"")
    bucket.write(f"{folder}/one.json", chrome("old"))
    bucket.write(f"{folder}/two.json", chrome("two"))
    assert sorted(downloads(folder, ["old", "two"])) == ["one.json", "two.json"]
    bucket.write(f"{folder}/one.json", chrome("new"))
    assert downloads(folder, ["new", "two"]) == ["one.json"]
    bucket.seaweed.remove(bucket.path(f"{folder}/two.json"))
    assert downloads(folder, ["new"]) == []

    (copy,) = (machine.folder / ".cache").rglob("one.json")
    for name, is_kept in (("recent", True), ("later", False)):
        bucket.write(f"s3://{bucket.name}/{name}/t.json", chrome(name))
        machine.fleetprof("summary", f"s3://{bucket.name}/{name}", env={"FLEETPROF_S3_CACHE_SIZE": "1"})
        assert copy.exists() == is_kept
        if is_kept:
            os.utime(copy.parent / ".used", (0, 0))


def test_other_commands_do_not_load_the_http_client(machine):
    loaded = machine.run(FLEETPROF, "list", env={"LD_DEBUG": "files"}, status=None).stderr
    assert "libgrpc" in loaded and "libcurl" not in loaded


def test_two_watchers_make_one_run_in_a_bucket(machine, bucket):
    ranks = start_ranks(machine, 2)
    watchers = [Watcher(machine, "local", "--count", 1, logdir=bucket.logdir, watching=2) for _ in range(2)]
    do("request(0.5)", ranks[0])
    for watcher in watchers:
        watcher.finish(interrupt=False)
    first, second = (watcher.all("incident")[0] for watcher in watchers)
    assert first["path"] == second["path"] and first["delays"][0]["cause"]["name"] == "lookup"
    assert sum(file.endswith(".xplane.pb") for file in bucket.files()) == 2
    assert not [file for file in bucket.files() if "/claims/" in file]


def test_hubs_keep_everything_in_the_bucket(machine, bucket):
    Puppet(machine).do("keep_stepping")
    first, second = Hub(machine, "local", logdir=bucket.logdir), Hub(machine, logdir=bucket.logdir, cache="other")
    first.fleet(1)
    run = first.capture_when(first.call("POST", "captures", {"all": True, "steps": 3, "labels": ["mine"]}))["run"]
    upload = first.call("POST", "uploads", chrome("a", "b"), name="é 1.json")["run"]
    assert {name: row["labels"] for name, row in second.runs().items()} == {run: ["mine"], upload: []}
    assert second.get(f"runs/{run}/search", text="decode")["matches"] >= 3
    assert second.request("GET", f"/api/runs/{upload}/files/%C3%A9%201.json").data == chrome("a", "b")
    assert second.get(f"runs/{upload}/export", format="pftrace", describe=1)["bytes"] > 0
    second.call("PATCH", f"runs/{run}", {"pinned": True})
    first.refusal(409, "DELETE", f"runs/{run}")
    first.call("DELETE", f"runs/{upload}")
    assert [entry["action"] for entry in second.get("journal")["entries"]] == ["delete", "pin", "upload", "capture"]
    assert not [path for path in bucket.seaweed.files(bucket.path(bucket.logdir)) if upload + "/" in path]
    for hub in (first, second):
        hub.process.terminate()
        assert hub.process.wait() == 0
