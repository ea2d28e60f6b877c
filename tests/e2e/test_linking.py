"""examples/linking, built with each build system against an installation that has been moved."""

import os
import shutil

import pytest

from tests.harness.paths import BAZEL_ENV, BUILD_ENV, CC, CXX, DIST, ROOT, USERS_ENV
from tests.harness.traces import only_trace

TOOLS = {"PATH": f"{USERS_ENV / 'bin'}:{os.environ['PATH']}", "CC": str(CC), "CXX": str(CXX)}


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    prefix = tmp_path_factory.mktemp("moved")
    for folder in ("bin", "include", "lib", "share"):
        shutil.copytree(DIST / folder, prefix / folder, ignore=shutil.ignore_patterns("sql", "net"))
    return prefix


@pytest.fixture
def project(machine):
    return shutil.copytree(ROOT / "examples/linking", machine.folder / "project")


def check_programs(machine, folder, prefix):
    assert machine.run(folder / "primes", "primes").stdout.startswith("9592 primes")
    assert len(only_trace(machine.folder / "primes").named("count primes")) == 1

    result = machine.run(folder / "words", input="a b\nc\n", env={"FLEETPROF_OUTPUT": "words"})
    assert (result.stdout, result.stderr) == ("3 words\n", "")
    assert [event.stats["bytes"] for event in only_trace(machine.folder / "words").named("count words")] == [3, 1]

    loaded = machine.run(folder / "words", env={"LD_TRACE_LOADED_OBJECTS": "1"}).stdout
    assert os.path.samefile(loaded.split("libfleetprof.so => ")[1].split()[0], prefix / "lib/libfleetprof.so")


def version(machine):
    return machine.fleetprof("--version").stdout.split()[1]


def test_pkg_config(machine, project, prefix):
    env = TOOLS | {"PKG_CONFIG_PATH": str(prefix / "lib/pkgconfig")}
    assert machine.run("pkg-config", "--modversion", "fleetprof", env=env).stdout.strip() == version(machine)
    machine.run("make", "-C", project, env=env)
    check_programs(machine, project, prefix)


def test_cmake(machine, project, prefix):
    # The package raises an older standard to the one that its header needs.
    options = f"-DCMAKE_PREFIX_PATH={prefix}", "-DCMAKE_CXX_STANDARD=11"
    machine.run("cmake", "-S", project, "-B", "build", *options, env=TOOLS)
    machine.run("cmake", "--build", "build", env=TOOLS)
    check_programs(machine, machine.folder / "build", prefix)


@pytest.mark.parametrize(
    ("wanted", "found"),
    [("", True), ("0.0.1", True), ("{} EXACT", True), ("0...{}", True), ("0...<{}", False), ("99", False)],
)
def test_cmake_checks_the_version(machine, prefix, wanted, found):
    (machine.folder / "CMakeLists.txt").write_text(f"""
        cmake_minimum_required(VERSION 3.19)
        project(asking NONE)
        find_package(fleetprof {wanted.format(version(machine))} REQUIRED)
        get_target_property(command fleetprof::command LOCATION)
        message(STATUS "${{command}}")
    """)
    result = machine.run("cmake", "-B", "build", f"-DCMAKE_PREFIX_PATH={prefix}", env=TOOLS, status=0 if found else 1)
    assert str(prefix / "bin/fleetprof") in result.stdout if found else "requested version" in result.stderr


def test_bazel(machine, project, prefix):
    (project / "installed").symlink_to(prefix)
    stubs = ROOT / "third_party/stubs"
    bazel = BAZEL_ENV / "bin/bazel-real", "--batch", f"--output_user_root={BAZEL_ENV / 'share/bazel'}"
    machine.run(
        *("env", "-C", project, *bazel, f"--output_base={machine.folder / 'output'}", "build", "//:primes", "//:words"),
        # As in .bazelrc: nothing can be downloaded, and the machine's own linkers are not wanted.
        *("--noenable_bzlmod", "--experimental_repository_disable_download"),
        *("--linkopt=-fuse-ld=bfd", "--nostart_end_lib"),
        f"--override_repository=rules_cc={stubs / 'rules_cc'}",
        f"--override_repository=rules_java_builtin={stubs / 'rules_java'}",
        env={"JAVA_HOME": str(BAZEL_ENV / "lib/jvm"), "CC": str(CC), "AR": str(BUILD_ENV / "bin/ar")},
    )
    check_programs(machine, project / "bazel-bin", prefix)
