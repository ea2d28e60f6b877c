"""`doctor --device` and the GPU kit, on the stand-ins. They are meant for real cards, and must at least be sound."""

import json
import re

import pytest

from tests.harness import level_zero
from tests.harness.cuda import RELEASES, stand_ins
from tests.harness.paths import PREBUILT, PYTHON, ROOT
from tests.harness.traces import only_trace


def cuda(release):
    variables = stand_ins(release)
    return variables | {"LD_LIBRARY_PATH": variables["STANDIN_FOLDER"]}


def doctor(machine, device, env, status=0):
    checks = machine.fleetprof_json("doctor", "--device", device, env=env, status=status)["checks"]
    assert not list(machine.runtime.glob("doctor*"))
    return [
        (check["verdict"], check["subject"], check["detail"]) for check in checks if check["subject"].startswith(device)
    ]


def assert_passes(checks, card):
    captures = [detail for verdict, subject, detail in checks if verdict == "ok" and "capture" in subject]
    assert [detail.split(".")[0] for detail in captures] == [
        f"all 19 commands on {card}, 19 linked to their launches"
    ] * 2
    assert re.fullmatch(r"[\d.]+ us before, [\d.]+ us during and [\d.]+ us after a capture", checks[-1][2])


@pytest.mark.parametrize("release", RELEASES)
def test_doctor_checks_cuda(machine, release):
    assert_passes(doctor(machine, "cuda", cuda(release)), "Stand-in GPU 0")


def test_doctor_checks_an_xpu(machine):
    variables = level_zero.variables()
    folder = variables["STANDIN_LOADER"].rpartition("/")[0]
    assert_passes(doctor(machine, "xpu", variables | {"LD_LIBRARY_PATH": folder}), "Stand-in XPU 0")


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("lose", "fleetprof_add_one x15, and should hold"),
        ("early", "the clocks disagree"),
        ("miscount", "computed 132, and not 116"),
    ],
)
def test_doctor_finds_each_fault(machine, fault, words):
    checks = doctor(machine, "cuda", cuda(13) | {"STANDIN_FAULT": fault}, status=1)
    assert any(verdict == "failed" and words in detail for verdict, _, detail in checks), checks


def test_doctor_says_what_is_missing(machine):
    (machine.folder / "libcuda.so.1").write_text("no library")
    ((verdict, _, detail),) = doctor(machine, "cuda", {"LD_LIBRARY_PATH": str(machine.folder)}, status=1)
    assert verdict == "failed" and "cannot load" in detail and "libcuda.so.1" in detail
    assert "cuda or xpu" in machine.fleetprof("doctor", "--device", "tpu", status=2).stderr


def test_the_gpu_kit_runs_from_its_bundle_and_its_raw_buffers_replay(machine):
    machine.run(ROOT / "dev", "gpu-kit", env=PREBUILT | {"FLEETPROF_GPU_KIT_FOLDER": str(machine.folder)})
    machine.run("tar", "xf", "gpu-kit.tar.gz")
    run = PYTHON, "gpu-kit/run.py", "results", "--workload", "tests.cuda.workload"
    machine.run(*run, env=cuda(13) | {"PYTHONPATH": str(ROOT)}, status=1)
    checks = {
        check["subject"]: check for check in json.loads((machine.folder / "results/report.json").read_text())["checks"]
    }

    # This PyTorch has no CUDA, so its profiler sees no kernel.
    failed = {subject: check["found"] for subject, check in checks.items() if check["verdict"] == "failed"}
    assert failed == {"Our kernels are torch.profiler's": {"same_counts": False, "time_ratio": 0}}
    found = {subject: check["found"] for subject, check in checks.items()}
    assert found["A step under fleetprof"]["counts"] == {"gemm(float*, int)": 200, "softmax": 100}
    assert (found["A step under fleetprof"]["linked"], found["A step under fleetprof --light"]["linked"]) == (300, 0)
    assert found["Repeated captures of a graph"] == {"kernels": [40] * 5, "linked": [40] * 5}
    names = {"records": 163, "dropped": 0, "names": 3, "finalized": True, "fault": "it crashed: SIGSEGV"}
    assert found["Kernels' names after finalize"] == names
    assert found["Refusing CUPTI its buffers"] == {"records": 0, "dropped": 163}

    machine.run(PYTHON, "-m", "tests.cuda.replay_raw", "results/names_after_finalize-kernel", "logs", env=stand_ins(13))
    trace = only_trace(machine.logdir)
    assert (len(trace.events), len(trace.named("softmax")), trace.warnings) == (163, 20, [])
