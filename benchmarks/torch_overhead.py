"""What recording adds to each PyTorch operator, beside torch.profiler.

The model is a decoder so small that operators cost about 1.5 microseconds, which is close to the worst case. Each round
times every mode between two bare runs, in shuffled order. Times are the process's CPU time, and figures are medians.
"""

from __future__ import annotations

import argparse
import contextlib
import json
import os
import random
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import fleetprof
import torch

WIDTH, HEADS, LAYERS, VOCABULARY, TOKENS = 64, 4, 4, 256, 32
TARGET = 0.6


class Layer(torch.nn.Module):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.norm = torch.nn.LayerNorm(WIDTH)
        self.project = torch.nn.Linear(WIDTH, 3 * WIDTH)
        self.mix = torch.nn.Linear(WIDTH, WIDTH)
        self.feed = torch.nn.Sequential(
            torch.nn.LayerNorm(WIDTH),
            torch.nn.Linear(WIDTH, 4 * WIDTH),
            torch.nn.GELU(),
            torch.nn.Linear(4 * WIDTH, WIDTH),
        )

    def forward(self, state: Any, past: Any, position: int) -> Any:
        heads = self.project(self.norm(state)).view(1, 3, HEADS, -1)
        past[:, :, position] = heads[0, 1:]
        keys, values = past[:, :, : position + 1].unbind()
        scores = heads[0, 0].unsqueeze(1) @ keys.transpose(1, 2) / 4
        state = state + self.mix((scores.softmax(2) @ values).view(1, 1, WIDTH))
        return state + self.feed(state)


class Decoder(torch.nn.Module):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.words = torch.nn.Embedding(VOCABULARY, WIDTH)
        self.layers = torch.nn.ModuleList(Layer() for _ in range(LAYERS))
        self.choose = torch.nn.Linear(WIDTH, VOCABULARY)

    def forward(self, token: Any, past: Any, position: int) -> Any:
        state = self.words(token)
        for index, layer in enumerate(self.layers):
            state = layer(state, past[index], position)
        return self.choose(state).argmax(2)


def generate_ns(model: Decoder) -> int:
    began = time.process_time_ns()
    with torch.no_grad():
        token, past = torch.zeros(1, 1, dtype=torch.int64), torch.zeros(LAYERS, 2, HEADS, TOKENS, WIDTH // HEADS)
        for position in range(TOKENS):
            token = model(token, past, position)
    return time.process_time_ns() - began


@contextlib.contextmanager
def ours(**options: Any) -> Iterator[None]:
    fleetprof.start(force=True, **options)
    yield
    fleetprof.stop()
    time.sleep(0.03)  # The hooks are removed after stop returns.


def peer(**options: Any) -> Any:
    return torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU], **options)


# For each row, our mode and the peer's.
ROWS: dict[str, tuple[Callable[[], Any], Callable[[], Any]]] = {
    "operators": (ours, peer),
    "with shapes": (lambda: ours(record_shapes=True), lambda: peer(record_shapes=True)),
    "with Python calls": (lambda: ours(sources="torch,python"), lambda: peer(with_stack=True)),
}


def count_operators(model: Decoder) -> int:
    """By torch.profiler's count, having checked that we record no fewer."""
    with tempfile.TemporaryDirectory() as logdir:
        with fleetprof.profile(logdir, sources="torch"), peer() as profile:
            generate_ns(model)
        (record,) = Path(logdir).rglob("*.json")
        delivered = json.loads(record.read_text())["report"]["sources"][0]["delivered"]
    count = len(profile.profiler.kineto_results.events())
    if delivered < count:
        sys.exit(f"fleetprof recorded {delivered} events, and torch.profiler {count}")
    return count


def added_ns(model: Decoder, mode: Callable[[], Any]) -> float:
    generate_ns(model)  # Refills the caches that the last mode's stop emptied.
    bare = generate_ns(model)
    with mode():
        recorded = generate_ns(model)
    generate_ns(model)
    return recorded - (bare + generate_ns(model)) / 2


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=30)
    rounds = parser.parse_args().rounds
    os.environ.setdefault("KINETO_LOG_LEVEL", "6")  # torch.profiler logs each start and stop.
    torch.set_num_threads(1)
    model = Decoder().eval()
    operators = count_operators(model)

    modes = [contextlib.nullcontext, *(mode for pair in ROWS.values() for mode in pair)]
    samples: dict[Any, list[float]] = {mode: [] for mode in modes}
    for _ in range(rounds):
        for mode in random.sample(modes, len(modes)):
            samples[mode].append(added_ns(model, mode) / operators)
    added = {mode: statistics.median(values) for mode, values in samples.items()}

    bare = statistics.median(generate_ns(model) for _ in range(9)) / operators
    print(f"PyTorch {torch.__version__}: {operators} operators of {bare:.0f} ns each, {rounds} rounds")
    print(f"{'ns added to each operator':<26}{'fleetprof':>10}{'torch.profiler':>16}{'ratio':>7}")
    for row, (mine, theirs) in ROWS.items():
        target = f"  (target {TARGET})" if mine is ours else ""
        print(f"{row:<26}{added[mine]:>10.0f}{added[theirs]:>16.0f}{added[mine] / added[theirs]:>7.2f}{target}")
    print(f"{'nothing (the control)':<26}{added[contextlib.nullcontext]:>10.0f}")


if __name__ == "__main__":
    main()
