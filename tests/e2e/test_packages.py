"""The tarball and the wheel of `./dev package`, installed and used away from the build."""

import base64
import csv
import hashlib
import io
import os
import re
import shutil
import signal
import subprocess
import tarfile
import zipfile
from pathlib import Path

import pytest

from tests.harness.installed import SERVER, Elsewhere, main_job, new_mount_namespace
from tests.harness.paths import BUILD_ENV, CACHE, CC, FLEETPROF, PREBUILT, PYTHON, ROOT

VERSION = subprocess.check_output([FLEETPROF, "--version"], text=True).split()[1]
TOP = f"fleetprof-{VERSION}-linux-x86_64"
WHEEL = f"fleetprof-{VERSION}-cp39-abi3-manylinux_2_28_x86_64.whl"


@pytest.fixture(scope="module")
def packages(tmp_path_factory):
    folder = tmp_path_factory.mktemp("packages")
    subprocess.run([ROOT / "dev", "package", folder], env=os.environ | PREBUILT, check=True)
    assert sorted(file.name for file in folder.iterdir()) == [WHEEL, f"{TOP}.tar.gz"]
    yield folder
    shutil.rmtree(folder)


@pytest.fixture(scope="module")
def elsewhere(packages):
    return Elsewhere(packages)


@pytest.fixture(scope="module")
def unpacked(packages):
    subprocess.run(["tar", "-xf", f"{TOP}.tar.gz"], cwd=packages, check=True)
    return packages / TOP


@pytest.fixture(scope="module")
def venv(packages, elsewhere):
    """The bin/ of a virtual environment, whose path a pattern would misread."""
    return elsewhere.install(packages / "env[1]{a,b}", packages / WHEEL)


def package_in(venv):
    return venv.parent / "lib/python3.9/site-packages/fleetprof"


def agents_of(pid):
    return set(re.findall(r"/.*/libfleetprof\.so", Path(f"/proc/{pid}/maps").read_text()))


def test_elsewhere_has_neither_the_checkout_nor_the_cache(machine, elsewhere):
    assert machine.run(*elsewhere.words, "find", ROOT, CACHE, "-mindepth", "1").stdout == ""


def test_the_tarball_does_the_main_job(machine, elsewhere, unpacked):
    fleetprof = *elsewhere.words, unpacked / "bin/fleetprof"
    host = main_job(machine, fleetprof, [elsewhere.python, "-B", machine.script(SERVER)])
    assert agents_of(host.pid) == {str(unpacked / "lib/libfleetprof.so")}
    assert machine.run(*fleetprof, "--prefix").stdout == f"{unpacked}\n"


def test_the_wheel_does_the_main_job(machine, elsewhere, venv):
    host = main_job(machine, [*elsewhere.words, venv / "fleetprof"], [venv / "python", machine.script(SERVER)])
    assert agents_of(host.pid) == {str(package_in(venv) / "lib/libfleetprof.so")}


def test_the_command_takes_no_bundled_library_from_the_users_search_path(machine, unpacked):
    """Clusters' modules and conda put their own libstdc++ and OpenSSL there."""
    for library in unpacked.glob("lib/fleetprof/*/*.so*"):
        (machine.folder / library.name).write_text("not the bundled one")
    assert list(machine.folder.glob("*.so*"))
    fleetprof = "env", f"LD_LIBRARY_PATH={machine.folder}", unpacked / "bin/fleetprof"
    main_job(machine, fleetprof, ["env", "-u", "LD_LIBRARY_PATH", PYTHON, machine.script(SERVER)])


def test_the_tarball_does_the_main_job_on_the_oldest_glibc(machine, unpacked, tmp_path_factory):
    """The root has glibc 2.28 and libgcc_s and nothing else, unless FLEETPROF_OLD_ROOT names a distribution's."""
    root = Path(os.environ.get("FLEETPROF_OLD_ROOT") or tmp_path_factory.mktemp("old") / "root")
    if not root.exists():
        (root / "lib64").mkdir(parents=True)
        for library in (BUILD_ENV / "x86_64-conda-linux-gnu/sysroot/lib64").glob("*.so.*"):
            shutil.copy(library, root / "lib64")
        shutil.copy(BUILD_ENV / "lib/libgcc_s.so.1", root / "lib64")
    source = """
        #include <fleetprof/fleetprof.h>
        #include <stdio.h>
        #include <unistd.h>
        int main(void) {
          puts("ready");
          for (fflush(stdout);;) {
            const fleetprof_range range = fleetprof_begin("decode");
            usleep(2000);
            fleetprof_end(range);
          }
        }
    """
    flags = f"-I{unpacked}/include", f"-L{unpacked}/lib", "-lfleetprof"
    machine.run(CC, "-xc", "-", "-o", machine.runtime / "server", *flags, input=source)
    enter = """
        for folder in /dev /proc "$2" "$3" "$4"; do
          mkdir -p "$1$folder" && mount --rbind "$folder" "$1$folder" || exit
        done
        mkdir -p "$1/tmp" && root=$1 && shift 4 && PATH=$PATH:/usr/sbin exec chroot "$root" "$@"
    """
    shared = unpacked, machine.runtime, machine.folder
    words = *new_mount_namespace(), "sh", "-c", enter, "sh", root, *shared
    host = main_job(machine, [*words, unpacked / "bin/fleetprof"], [machine.runtime / "server"])
    assert f"{root}/" in re.search(r"/.*/libc[.-].*", Path(f"/proc/{host.pid}/maps").read_text())[0]


def test_the_import_finds_the_wheels_agent_and_command(machine, elsewhere, venv):
    host = machine.spawn(*elsewhere.words, venv / "python", machine.script(SERVER))
    host.expect("ready")
    assert agents_of(host.pid) == {str(package_in(venv) / "lib/libfleetprof.so")}
    client = machine.script(f"""
        import importlib.metadata, fleetprof
        fleetprof.capture("pid:{host.pid}", "logs", duration=0.3)
        print(fleetprof.__version__, importlib.metadata.version("fleetprof"))
    """)
    assert machine.run(*elsewhere.words, venv / "python", client).stdout == f"{VERSION} {VERSION}\n"
    assert "decode" in machine.fleetprof("summary", "logs").stdout


def test_run_lends_the_wheels_package_and_no_other_to_another_python(machine, venv):
    (package_in(venv).parent / "neighbour.py").touch()
    script = machine.script("""
        import importlib.util, fleetprof
        from fleetprof import capture
        with fleetprof.scope("lent"):
            print(fleetprof.__file__, importlib.util.find_spec("neighbour"))
    """)
    result = machine.run(venv / "fleetprof", "run", "--output", "logs", "--", PYTHON, script, env={"PYTHONPATH": ""})
    assert result.stdout == f"{package_in(venv)}/__init__.py None\n"
    assert "lent" in machine.fleetprof("summary", "logs").stdout


@pytest.mark.parametrize("sigpipe", [signal.SIG_DFL, signal.SIG_IGN])
def test_the_wheels_command_hands_on_signals_and_variables_untouched(machine, venv, sigpipe):
    def seen(*words):
        options = {"env": {"odd.name": "1", "LC_ALL": "", "LC_CTYPE": "", "LANG": "C"}}
        options["preexec_fn"] = lambda: signal.signal(signal.SIGPIPE, sigpipe)
        text = machine.run(*words, "grep", "-ahz", "", "/proc/self/environ", **options).stdout.split("\0")
        ignored = machine.run(*words, "grep", "SigIgn", "/proc/self/status", **options).stdout
        return ignored, [line for line in text if not line.startswith(("LD_PRELOAD=", "PYTHONPATH=", "NVTX", "OPENCL"))]

    assert seen(venv / "fleetprof", "run", "--") == seen(FLEETPROF, "run", "--")


def test_the_wheels_command_works_through_a_link_and_explains_a_copy(machine, venv):
    (machine.folder / "link").symlink_to(venv / "fleetprof")
    assert machine.run("./link", "--prefix").stdout == f"{package_in(venv)}\n"
    shutil.copy(venv / "fleetprof", machine.folder / "copy")
    assert "link to it" in machine.run("./copy", "--prefix", status=1).stderr


def test_the_wheel_can_be_installed_into_a_folder(machine, packages, elsewhere):
    target = machine.folder / "target"
    elsewhere.pip("install", "--target", target, packages / WHEEL)
    assert machine.run(target / "bin/fleetprof", "--prefix").stdout == f"{target / 'fleetprof'}\n"
    shutil.rmtree(target)


def test_the_wheel_is_typed_and_its_record_is_true(packages):
    with zipfile.ZipFile(packages / WHEEL) as wheel:
        assert {"fleetprof/py.typed", "fleetprof/_native.pyi"} <= set(wheel.namelist())
        *rows, own = csv.reader(io.StringIO(wheel.read(f"fleetprof-{VERSION}.dist-info/RECORD").decode()))
        assert [row[0] for row in (*rows, own)] == wheel.namelist()
        for name, digest, size in rows:
            content = wheel.read(name)
            expected = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).decode().rstrip("=")
            assert (digest, size) == (f"sha256={expected}", str(len(content))), name


def test_the_tarball_has_one_folder_and_plain_modes(packages, unpacked):
    assert sorted(folder.name for folder in unpacked.iterdir()) == ["bin", "include", "lib", "python", "share"]
    with tarfile.open(packages / f"{TOP}.tar.gz") as tarball:
        entries = {(entry.name.split("/")[0], entry.uid, entry.uname, entry.mode) for entry in tarball}
    assert entries == {(TOP, 0, "", 0o755), (TOP, 0, "", 0o644)}


def test_every_bundled_library_has_its_licence(unpacked, venv):
    folder = unpacked / "share/fleetprof/licenses"
    index = (folder / "INDEX.txt").read_text()
    libraries = {str(file.relative_to(unpacked)) for file in unpacked.rglob("*.so*") if file.suffix != ".order"}
    own = r"libfleetprof|libengine|libservice|libisolation|_native"
    assert {name for name in libraries if f"  {name}\n" not in index and not re.search(own, name)} == set()
    names = re.findall(r"^(\S+) \S+ \(build ", index, re.MULTILINE)
    assert {"libgrpc", "libduckdb", "libcurl", "openssl", "cli11", "cpp-httplib"} <= set(names)
    assert all(sum(file.stat().st_size for file in (folder / name).rglob("*")) > 500 for name in names)
    assert "GCC RUNTIME LIBRARY EXCEPTION" in (folder / "libstdcxx/RUNTIME.LIBRARY.EXCEPTION").read_text()
    subprocess.run(["diff", "-r", folder, f"{package_in(venv)}-{VERSION}.dist-info/licenses"], check=True)


def test_nothing_names_the_build_machine(packages, unpacked):
    places = {str(place) for folder in (ROOT, CACHE) for place in (folder, folder.resolve())}
    signs = [f"{place}/".encode() for place in places] + [BUILD_ENV.name.encode(), b"/execroot/"]
    with zipfile.ZipFile(packages / WHEEL) as wheel:
        files = [(name, wheel.read(name)) for name in wheel.namelist() if not name.startswith("fleetprof/lib/")]
    files += [(file, file.read_bytes()) for file in unpacked.rglob("*") if file.is_file()]
    assert [(name, sign) for name, content in files for sign in signs if sign in content] == []


def test_binaries_need_only_each_other_and_an_old_system(machine, unpacked, venv):
    system = r"(libc|libm|libdl|librt|libpthread|libresolv|libutil|libgcc_s|ld-linux-x86-64)\.so\.\d"
    newest = {"GLIBC": (2, 28), "GCC": (7, 0, 0)}  # What manylinux_2_28 allows.
    files = [venv / "fleetprof", *(file for file in unpacked.rglob("*") if file.is_file())]
    binaries = [file for file in files if file.read_bytes().startswith(b"\x7fELF")]
    assert len(binaries) > 50
    for binary in binaries:
        text = machine.run(BUILD_ENV / "bin/readelf", "-dVlW", binary).stdout
        paths = [path for paths in re.findall(r"R(?:UN)?PATH.*\[(.*)\]", text) for path in paths.split(":")]
        assert all(path.startswith("$ORIGIN") for path in paths), binary
        folders = [Path(path.replace("$ORIGIN", str(binary.parent))).resolve() for path in paths]
        assert all(folder.is_relative_to(unpacked.resolve()) for folder in folders), binary
        for name in re.findall(r"NEEDED.*\[(.*)\]", text):
            assert re.fullmatch(system, name) or any((folder / name).exists() for folder in folders), (binary, name)
        for family, version in re.findall(r"Name: (GLIBC|GCC)_(\S+) +Flags", text):
            assert tuple(map(int, version.split("."))) <= newest[family], (binary, family, version)
        assert set(re.findall(r"interpreter: (.*)\]", text)) <= {"/lib64/ld-linux-x86-64.so.2"}, binary


def test_package_explains_wrong_usage(machine):
    assert "usage: ./dev package" in machine.run(ROOT / "dev", "package", "--deb", env=PREBUILT, status=1).stderr
    (machine.folder / "file").touch()
    result = machine.run(ROOT / "dev", "package", "file/out", env=PREBUILT, status=1)
    assert "cannot write the packages" in result.stderr and "Traceback" not in result.stderr


def test_pip_learns_the_name_and_version_from_a_checkout_without_building(machine, elsewhere):
    clone = machine.folder / "clone"
    shutil.copytree(ROOT / "tools/package", clone / "tools/package")
    (clone / "local").mkdir()
    for name in ("pyproject.toml", "README.md", "local/version.h"):
        shutil.copy(ROOT / name, clone / name)
    pip = *elsewhere.words, elsewhere.python, "-m", "pip"
    assert f"Would install fleetprof-{VERSION}" in machine.run(*pip, "install", "--no-index", "--dry-run", clone).stdout
