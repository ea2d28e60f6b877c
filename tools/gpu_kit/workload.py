"""What the kit's trials run: a small transformer on the first GPU. It downloads nothing."""

from __future__ import annotations

import torch


class Workload:
    def __init__(self) -> None:
        torch.manual_seed(0)
        layer = torch.nn.TransformerEncoderLayer(512, 8, 2048, dropout=0, batch_first=True)
        self._model = torch.nn.TransformerEncoder(layer, 6).cuda().half().eval()
        self._batch = torch.randn(4, 128, 512, dtype=torch.half)
        self._graph: torch.cuda.CUDAGraph | None = None
        self._graph_input = self._batch.cuda()

    @torch.no_grad()  # type: ignore[untyped-decorator,unused-ignore]
    def step(self) -> None:
        """Uploads a batch, runs the model, and waits for a result. It is bound by its launches, as decoding is."""
        torch.cuda.nvtx.range_push("step")
        self._model(self._batch.cuda()).sum().item()
        torch.cuda.nvtx.range_pop()

    @torch.no_grad()  # type: ignore[untyped-decorator,unused-ignore]
    def replay(self) -> None:
        """The same as a CUDA graph, which the first call records."""
        if self._graph is None:
            self._graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(self._graph):
                self._model(self._graph_input)
        self._graph.replay()
        torch.cuda.synchronize()
