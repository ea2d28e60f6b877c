"""The `torch` source in Python programs that know nothing of fleetprof."""

from tests.harness.interpreter import TORCH_PYTHON
from tests.harness.paths import FLEETPROF
from tests.harness.traces import Trace, inside, only_trace, trace_files


def test_pytorch_is_imported_during_a_capture_and_each_generated_token_is_a_step(machine):
    host = machine.serve_python("""
        print("ready")
        input()
        import torch, transformers
        model = transformers.AutoModelForCausalLM.from_pretrained("distilbert/distilgpt2")
        prompt = torch.tensor([[464, 3290]])
        print(model.generate(prompt, min_new_tokens=6, max_new_tokens=6, do_sample=False).shape[1])
        input()
    """)
    machine.fleetprof("start", host.address)
    host.send()
    host.expect("8")
    machine.fleetprof("stop", host.address)
    machine.fleetprof("collect", host.address, "--logdir", machine.logdir)
    host.send()
    host.finish()

    trace = only_trace(machine.logdir)
    assert trace.warnings == []
    assert [(step.name, step.stats["inferred_from"]) for step in trace.steps] == [("GPT2LMHeadModel", "module")] * 6
    for step in trace.steps:
        assert sum(inside(event, step) for event in trace.named("aten::layer_norm")) == 13


def test_forked_ranks_record_their_own_collectives(machine):
    program = """
        import os, sys, warnings
        import torch, torch.distributed as dist
        warnings.simplefilter("ignore")

        def work(rank):
            dist.init_process_group("gloo", init_method=f"file://{os.getcwd()}/store", rank=rank, world_size=2)
            values = torch.full((4, 256), rank + 1.0)
            dist.all_reduce(values)
            dist.broadcast(torch.zeros(10, dtype=torch.int64), 0)
            dist.barrier()
            dist.destroy_process_group()
            assert values[0, 0] == 3

        torch.ones(1).cos()
        with torch.profiler.record_function("across the fork"):
            child = os.fork()
        work(rank=int(child == 0))
        sys.exit(child and os.waitpid(child, 0)[1])
    """
    command = (FLEETPROF, "run", "--output", machine.logdir, "--", TORCH_PYTHON, machine.script(program))
    machine.run(*command, env={"GLOO_SOCKET_IFNAME": "lo"})
    traces = [Trace(file) for file in trace_files(machine.logdir)]
    assert sorted(len(trace.named("aten::cos")) for trace in traces) == [0, 1]
    for trace in traces:
        collectives = {event.name: event.stats for event in trace.events if event.stats.get("collective")}
        assert collectives.keys() == {"gloo:all_reduce", "gloo:broadcast", "gloo:barrier"}
        sizes = {
            name: [stats.get(key) for key in ("bytes", "elements", "dtype")] for name, stats in collectives.items()
        }
        assert sizes["gloo:all_reduce"] == [4096, 1024, "float32"]
        assert sizes["gloo:broadcast"] == [80, 10, "int64"]
        assert len(trace.named("c10d::allreduce_")) == 1
