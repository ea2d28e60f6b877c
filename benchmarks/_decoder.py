"""A decoder so small that an operator takes a few microseconds, which is close to the worst case for a profiler."""

from __future__ import annotations

import os
from collections.abc import Iterator
from typing import Any

import torch

WIDTH, HEADS, LAYERS, VOCABULARY, TOKENS = 64, 4, 4, 256, 32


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


def tokens() -> Iterator[None]:
    """Decodes one token for each step, on one thread and without end. Every TOKENS steps do the same work."""
    torch.set_num_threads(1)
    torch.set_grad_enabled(False)
    model = Decoder().eval()
    token, past = torch.zeros(1, 1, dtype=torch.int64), torch.zeros(LAYERS, 2, HEADS, TOKENS, WIDTH // HEADS)
    while True:
        for position in range(TOKENS):
            token = model(token, past, position)
            yield


def torch_profiler(**options: Any) -> Any:
    os.environ.setdefault("KINETO_LOG_LEVEL", "6")  # It logs each start and stop.
    return torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU], **options)
