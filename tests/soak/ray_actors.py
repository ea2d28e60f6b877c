"""Follows the Ray recipe with a real Ray: two actors train together, as verl's workers do, and are captured by role.

./dev soak ray_actors
"""

import os
import tempfile
from pathlib import Path

from tests.harness.machine import Machine, free_address
from tests.harness.paths import FLEETPROF, require_isolation

ENV = Path(os.environ["FLEETPROF_TRIAL_ENV"])

DRIVER = """
    import os, sys, ray

    @ray.remote(num_cpus=0)
    class Trainer:
        def join(self, rank, store):
            import fleetprof, torch
            fleetprof.set_label("role", "actor")
            torch.distributed.init_process_group("gloo", init_method=store, rank=rank, world_size=2)
            self.model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(8, 8))
            self.optimizer = torch.optim.SGD(self.model.parameters(), lr=0.1)

        def train(self):
            import torch
            for _ in range(6):
                self.model(torch.ones(4, 8)).sum().backward()
                self.optimizer.step()

    ray.init(address=sys.argv[1], log_to_driver=False)
    trainers = [Trainer.remote() for _ in range(2)]
    ray.get([trainer.join.remote(rank, f"file://{os.getcwd()}/store") for rank, trainer in enumerate(trainers)])
    print("ready")
    for _ in sys.stdin:
        ray.get([trainer.train.remote() for trainer in trainers])
        print("trained")
"""


def trial(machine):
    agent, head = free_address(), free_address()
    machine.env |= {"PATH": f"{ENV / 'bin'}:{os.environ['PATH']}", "GLOO_SOCKET_IFNAME": "lo"}
    machine.env["RAY_worker_niceness"] = "0"  # Or else a busy machine starves them.
    start = f"""ray start --head --block --node-ip-address 127.0.0.1 --port {head.split(":")[1]} --num-cpus 1
        --object-store-memory 100000000 --disable-usage-stats --include-dashboard false
        --temp-dir {machine.folder}/ray"""
    node = machine.spawn(FLEETPROF, "run", "--listen", agent, "--job", "rl", "--", *start.split())
    try:
        while "Ray runtime started" not in node.read_line():
            pass
        driver = machine.spawn(ENV / "bin/python", machine.script(DRIVER), head)
        driver.expect("ready")
        print(machine.fleetprof("list", agent).stdout, flush=True)

        actors = agent, "--label", "role=actor"
        machine.fleetprof("start", *actors)
        driver.send()
        driver.expect("trained")
        machine.fleetprof("stop", *actors)
        print(machine.fleetprof("collect", *actors, "--logdir", "training").stdout, flush=True)
        processes = machine.fleetprof_json("summary", "training")["processes"]
        assert [(process["identity"]["rank"], process["steps"][0]["count"]) for process in processes] == [
            (0, 5),
            (1, 5),
        ]
        assert machine.fleetprof_json("stragglers", "training")["method"] == "collectives"

        machine.fleetprof("capture", agent, "--duration", "2s", "--logdir", "idle")
        print(machine.fleetprof("summary", "idle").stdout, flush=True)
        idle = machine.fleetprof_json("summary", "idle")["processes"]
        found = [finding for process in idle for finding in process["findings"] if finding["id"] != "empty"]
        assert not found, found
        driver.finish()
    finally:
        node.terminate()  # Ray's workers have process groups of their own, so only Ray can end them.
        node.wait()


def main():
    require_isolation()
    with tempfile.TemporaryDirectory(prefix="fp-", dir="/tmp") as scratch:
        machine = Machine(Path(scratch), Path(scratch) / "agents")
        try:
            trial(machine)
        finally:
            machine.close()
    print("passed")


if __name__ == "__main__":
    main()
