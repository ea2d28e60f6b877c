"""A data-parallel job in which one rank stalls for 200 ms, once. It knows nothing of any profiler. Needs PyTorch.

    fleetprof run --flight-recorder 64MiB --trigger 'step>1x+120ms' -- torchrun --nproc-per-node 4 rare_stall.py
    fleetprof watch local --logdir logs        # in another terminal

The rank and the moment are drawn at random. Each rank also times its own steps, so you can check what fleetprof says.
"""

import argparse
import gc
import os
import random
import statistics
import time

import torch
import torch.distributed as dist

READ_SECONDS = 0.05
STALL_SECONDS = 0.2


@torch.library.custom_op("store::read_features", mutates_args=())  # type: ignore[untyped-decorator]
def read_features(keys: torch.Tensor, seconds: float) -> torch.Tensor:
    """Stands for a lookup in a remote table."""
    time.sleep(seconds)
    return torch.randn(len(keys), 64)


def say(text: str) -> None:
    os.write(1, f"rank {dist.get_rank()} pid {os.getpid()} at {time.time():.3f}: {text}\n".encode())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seconds", type=float, default=60, help="how long to train (default 60)")
    parser.add_argument("--stall-within", type=float, default=50, help="the stall comes by then (default 50)")
    options = parser.parse_args()

    dist.init_process_group("gloo")
    layers = torch.nn.Sequential(torch.nn.Linear(64, 64), torch.nn.ReLU(), torch.nn.Linear(64, 1))
    model = torch.nn.parallel.DistributedDataParallel(layers)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    keys = torch.arange(32)
    read_features(keys, 0)
    gc.freeze()  # A full collection of what PyTorch imports would be a stall of its own.

    draw = torch.tensor([random.randrange(dist.get_world_size()), random.uniform(0.2, 1) * options.stall_within])
    dist.broadcast(draw, 0)
    stall_at = float(draw[1]) if int(draw[0]) == dist.get_rank() else float("inf")

    say("training")
    began = last = time.monotonic()
    times: list[float] = []
    going_on = torch.ones(1)
    while going_on:
        stalls = last - began >= stall_at
        features = read_features(keys, READ_SECONDS + stalls * STALL_SECONDS)
        if stalls:
            say("stalled")
            stall_at = float("inf")
        going_on.fill_(last - began < options.seconds)
        dist.all_reduce(going_on, dist.ReduceOp.MIN)
        optimizer.zero_grad()
        model(features).square().mean().backward()
        optimizer.step()

        now = time.monotonic()
        times.append(now - last)
        last = now
        if (late := times[-1] - statistics.median(times[-200:])) > 0.08:
            say(f"a step was {1000 * late:.0f} ms late")
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
