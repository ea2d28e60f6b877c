"""A real data-parallel job of four ranks on gloo, in which one rank may be slowed in one place.

    torchrun --nproc-per-node 4 -m tests.harness.gloo_job [SEED]     with no seed it is healthy

`run_forked` runs the same job without starting Python five times.
"""

import os
import random
import sys
import time
import traceback
from dataclasses import dataclass

RANKS = 4
STEPS = 120

# Where a slowdown can be planted, and the name under which its time must show.
PLACES = {
    "operator": "aten::cumprod",
    "scope": "augment",
    "loader": "enumerate(DataLoader)#_SingleProcessDataLoaderIter.__next__",
    "backward": "GateBackward",
    "optimizer": "Optimizer.step#SGD.step",
    "untraced": "Training step (inferred)",
}


@dataclass
class Plant:
    rank: int
    place: str
    share: float  # Of a healthy step's time.

    @classmethod
    def from_seed(cls, seed):
        draw = random.Random(seed)
        return cls(draw.randrange(RANKS), draw.choice(sorted(PLACES)), draw.uniform(0.5, 1.5))


def train(plant, before_steps=lambda: None):
    import torch
    import torch.distributed as dist

    rank = dist.get_rank()
    delay = 0.0
    block = torch.ones(200_000)

    def visit(place):
        """Every rank passes every place. Only the planted one stays."""
        seconds = delay if plant and (plant.rank, plant.place) == (rank, place) else 0
        if place == "operator":
            end = time.perf_counter() + seconds
            torch.cumprod(block[:100], 0)
            while time.perf_counter() < end:
                torch.cumprod(block, 0)
        elif seconds:
            time.sleep(seconds)

    class Gate(torch.autograd.Function):
        @staticmethod
        def forward(context, values):
            return values.clone()

        @staticmethod
        def backward(context, gradient):
            visit("backward")
            return gradient

    def batches():
        while True:
            visit("loader")
            yield torch.randn(32, 128)

    class Data(torch.utils.data.IterableDataset):
        def __iter__(self):
            return batches()

    layers = [torch.nn.Linear(128, 256), torch.nn.ReLU(), torch.nn.Linear(256, 128)]
    model = torch.nn.parallel.DistributedDataParallel(torch.nn.Sequential(*layers))
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    optimizer.register_step_pre_hook(lambda *_: visit("optimizer"))
    loader = iter(torch.utils.data.DataLoader(Data(), batch_size=None))

    def run(steps):
        for _ in range(steps):
            inputs = next(loader)
            with torch.profiler.record_function("augment"):
                visit("scope")
            visit("operator")
            visit("untraced")
            optimizer.zero_grad()
            Gate.apply(model(inputs)).square().mean().backward()
            optimizer.step()

    run(3)
    started = time.perf_counter()
    run(15)
    delay = (plant.share if plant else 0) * (time.perf_counter() - started) / 15
    before_steps()
    run(STEPS)


def _forked_rank(rank, plant, folder):
    import torch.distributed as dist

    os.environ["RANK"] = str(rank)
    import fleetprof

    dist.init_process_group("gloo", init_method=f"file://{folder}/store", rank=rank, world_size=RANKS)
    train(plant, fleetprof.start)
    fleetprof.stop()
    fleetprof.save(folder / f"rank{rank}")
    for file in (folder / f"rank{rank}").rglob("*.xplane.pb"):
        file.rename(folder / file.name)
    dist.barrier()


def run_forked(plant, folder):
    """Leaves a trace of each rank in `folder`."""
    import torch._dynamo  # noqa: F401  An optimizer imports it, which is better done once.

    children = []
    for rank in range(RANKS):
        if (child := os.fork()) == 0:
            try:
                _forked_rank(rank, plant, folder)
            except BaseException:
                traceback.print_exc()
                os._exit(1)
            os._exit(0)
        children.append(child)
    assert [os.waitpid(child, 0)[1] for child in children] == [0] * RANKS


def is_right(result, plant):
    """Whether the JSON of `fleetprof stragglers` names just the planted rank and place, or nobody if there is none."""
    named = [
        (rank["identity"]["rank"], [cause["name"] for cause in rank["causes"][:1]]) for rank in result["stragglers"]
    ]
    return named == ([(plant.rank, [PLACES[plant.place]])] if plant else [])


if __name__ == "__main__":
    import torch.distributed

    torch.distributed.init_process_group("gloo")
    train(Plant.from_seed(int(sys.argv[1])) if sys.argv[1:] else None)
    torch.distributed.destroy_process_group()
