"""The GPU kit's workload, on the stand-ins."""

from tests.cuda import gpu


class Workload:
    def __init__(self):
        gpu.init()

    def step(self):
        gpu.launch(None, gpu.COPY, code=gpu.HOST_TO_DEVICE, bytes=64, delay=0, length=100)
        for name in "_Z4gemmPfi", "softmax", "_Z4gemmPfi":
            gpu.launch(name, delay=0, length=100)

    def replay(self):
        correlation, now = gpu.call(gpu.GRAPH_LAUNCH)
        for node in range(2):
            gpu.work(gpu.KERNEL, "node", correlation=correlation, graph=1, start=now + node, end=now + node + 1)
