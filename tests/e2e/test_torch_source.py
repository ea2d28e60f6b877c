"""The `torch` source in one Python process that records itself."""

from collections import Counter

import pytest

from tests.harness.interpreter import TORCH_PYTHON, interpreter
from tests.harness.traces import inside


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    with interpreter(tmp_path_factory.mktemp("torch"), TORCH_PYTHON) as session:
        session.run("""
            import threading
            from concurrent.futures import ThreadPoolExecutor
            import torch
            from torch import nn

            class Net(nn.Sequential):
                def __init__(self):
                    super().__init__(nn.Linear(4, 8), nn.ReLU(), nn.Linear(8, 2))

            net, x = Net(), torch.ones(3, 4)
        """)
        yield session


@pytest.fixture
def sources(python):
    """Those that give the steps of modules."""
    return "torch" if python.version >= (3, 12) else "torch,python"


def step_names(trace):
    return [step.name for step in trace.steps]


def test_operators_are_recorded_on_old_and_new_threads(python):
    python.run("pool = ThreadPoolExecutor(1); pool.submit(net, x).result()")
    trace = python.record("""
        with torch.inference_mode(), torch.profiler.record_function("request"):
            net(x)
        pool.submit(net, x).result()
        thread = threading.Thread(target=net, args=(x,))
        thread.start()
        thread.join()
    """)
    assert sorted(Counter(event.line for event in trace.named("aten::linear")).values()) == [2, 2, 2]
    assert len(trace.named("aten::addmm")) == 6
    for product in trace.named("aten::addmm"):
        assert sum(inside(product, linear) for linear in trace.named("aten::linear")) == 1
        assert list(product.stats) == ["tf_op"]
    (request,) = trace.named("request")
    assert request.stats == {}
    assert sum(inside(linear, request) for linear in trace.named("aten::linear")) == 2
    assert trace.source("torch")["detail"].startswith("PyTorch")
    assert trace.source("torch")["unfinished"] == 0


def test_it_sees_what_torch_profiler_sees_and_leaves_it_alone(python):
    count = """
        with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU], record_shapes=True) as peer:
            net(x).sum().backward()
        net.zero_grad()
        result = sorted(event.name() for event in peer.profiler.kineto_results.events())
    """
    alone = python.run(count)
    trace = python.record(count)
    assert python.result == alone
    assert "AddmmBackward0" in alone
    assert sorted(event.name for event in trace.events if "tf_op" in event.stats) == alone


def test_shapes(python):
    python.run("""
        many = torch.ones([1, 2] * 3 + [5], dtype=torch.bfloat16)
        sparse, meta = torch.eye(3).to_sparse(), torch.ones(6, device="meta", dtype=torch.int8)
        scalar, row = torch.tensor(True), torch.ones(1, 4, dtype=torch.float64)
    """)
    code = """
        net(x), many.neg(), sparse.t(), meta.view(2, 3), scalar.logical_not()
        torch.cat([row, x]), torch.stack([row] * 200), x[:, None, [0]]
        nn.functional.layer_norm(x, [4])
    """
    trace = python.record(code, record_shapes=True)
    shapes = {event.name: event.stats.get("shapes") for event in reversed(trace.events)}
    assert shapes["aten::linear"] == "float32[3,4], float32[8,4], float32[8]"
    assert shapes["aten::neg"] == "bfloat16[1,2,1,2,1,2,5]"
    assert shapes["aten::logical_not"] == "bool[]"
    assert shapes["aten::cat"] == "(float64[1,4], float32[3,4])"
    assert shapes["aten::index"] == "float32[3,1,4], (int64[1])"
    assert shapes["aten::layer_norm"] == "float32[3,4]"
    assert shapes["aten::empty"] is None
    assert "float32[3,3]" in [event.stats["shapes"] for event in trace.named("aten::t")]
    assert "int8[6]" in [event.stats["shapes"] for event in trace.named("aten::view")]
    assert len(shapes["aten::stack"]) == 1024
    assert trace.source("torch")["truncated"] > 0
    assert not any("shapes" in event.stats for event in python.record(code).events)


def test_training_steps_come_from_the_optimizer(python):
    python.run("optimizers = [torch.optim.SGD(net[0].parameters(), 0.1), torch.optim.SGD(net[2].parameters(), 0.1)]")
    trace = python.record("""
        for _ in range(4):
            net(x).sum().backward()
            for optimizer in optimizers:
                optimizer.step()
                optimizer.zero_grad()
    """)
    assert step_names(trace) == ["Training step (inferred)"] * 3
    for step in trace.steps:
        assert step.stats["inferred_from"] == "optimizer"
        assert sum(inside(event, step) for event in trace.named("aten::linear")) == 2
        assert sum(inside(event, step) for event in trace.named("Optimizer.step#SGD.step")) == 2


def test_serving_steps_come_from_the_outermost_module_even_after_it_raises(python, sources):
    trace = python.record(
        """
        net(x)
        try:
            net(torch.ones(5))
        except RuntimeError:
            net[0](x)
        """,
        sources=sources,
    )
    assert step_names(trace) == ["Net", "Net", "Linear"]
    assert {step.stats["inferred_from"] for step in trace.steps} == {"module"}
    assert sum(inside(event, trace.steps[0]) for event in trace.named("aten::linear")) == 2


def test_the_layers_of_a_step_that_began_before_the_capture_are_not_steps(python, sources):
    python.run("""
        class Paused(nn.Module):
            def forward(self):
                paused.set()
                resume.wait()
                return net(x)

        paused, resume = threading.Event(), threading.Event()
        first = pool.submit(Paused())
        paused.wait()
    """)
    trace = python.record("resume.set(); first.result(); pool.submit(Paused()).result()", sources=sources)
    assert step_names(trace) == ["Paused"]
    assert len(trace.named("aten::linear")) == 4


def test_a_step_scope_can_choose_among_the_outermost_modules(python, sources):
    trace = python.record("[nn.Softmax(1)(net(x)) for _ in range(3)]", sources=sources, step_scope="Net")
    assert step_names(trace) == ["Net"] * 3


def test_an_old_python_says_why_it_has_no_module_steps(python):
    trace = python.record("net(x)")
    explained = any("needs the source `python`" in warning for warning in trace.warnings)
    assert (step_names(trace), explained) == ((["Net"], False) if python.version >= (3, 12) else ([], True))


def test_a_capture_causes_no_recompile(python):
    python.run("""
        graphs = []

        def backend(graph, inputs):
            graphs.append(graph)
            return graph

        def compile_net():
            return torch.compile(Net(), backend=backend, dynamic=True, fullgraph=True)

        before = compile_net()
        before(x)
    """)
    code = "[{}(torch.ones(rows, 4)) for rows in (5, 6, 7)]; result = len(graphs)"
    trace = python.record(code.format("before"), sources="torch,python", record_shapes=True)
    assert python.result == 1
    assert step_names(trace) == ["OptimizedModule"] * 3

    python.run("torch.compiler.reset(); graphs.clear(); during = compile_net()")
    python.record(code.format("during"), record_shapes=True)
    assert python.result == 1
    assert python.run(code.format("during")) == 1


def test_sessions_come_and_go_while_threads_compute(python):
    assert python.run("""
        expected, done = net(x), threading.Event()

        def compute():
            same = True
            while not done.is_set():
                same &= torch.equal(net(x), expected)
            return same

        with ThreadPoolExecutor(3) as busy:
            outcomes = [busy.submit(compute) for _ in range(3)]
            try:
                for cycle in range(40):
                    sources = "torch,python" if cycle % 3 else "torch"
                    fleetprof.start(force=True, record_shapes=cycle % 2, sources=sources)
                    net(x)
                    fleetprof.stop()
            finally:
                done.set()
        fleetprof.save("last cycle")
        result = all(outcome.result() for outcome in outcomes)
    """)
