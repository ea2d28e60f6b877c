"""How soon the hub draws against XProf's trace viewer, and how it bears 100 million events and 10,000 processes.

    ./dev bench hub [first] [scale] [fleet] [--millions 100]

Times are wall times, in real Chromium with no GPU, in a window of 1920 by 1080. `scale` needs 8 GB of disk.
"""

from __future__ import annotations

import argparse
import contextlib
import json
import os
import random
import subprocess
import sys
import tempfile
import threading
import time
import urllib.request
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from typing import Any

from benchmarks._figures import Figures, percentile
from benchmarks._hosts import FLEETPROF, MIB, free_address, need_namespace, status
from benchmarks._plots import plot_bars
from benchmarks.analysis import STEP_EVENTS, write_json, write_xplane
from tests.harness.browser import chromium

RANKS = 64
MOVES = 300
WINDOW = {"width": 1920, "height": 1080}

# What the viewer's server does for its first request. Starting it, sending the answer and drawing are left out.
XPROF = """
import json, sys, time
from xprof.convert.raw_to_tool_data import xspace_to_tool_data
began = time.perf_counter()
data, _ = xspace_to_tool_data([sys.argv[1]], "trace_viewer@", {"trace_viewer_options": {"resolution": "8000"}})
seconds = time.perf_counter() - began
assert any(event.get("ph") == "X" for event in json.loads(data)["traceEvents"])
print(seconds)
"""

# Resolves once the picture for the present view is drawn. Reading a pixel makes the canvas do the drawing.
DRAWN = """
const drawn = () => new Promise(resolve => {
    const check = () => {
        const canvas = document.querySelector(".stage[aria-busy=false] canvas");
        if (!canvas) return;
        observer.disconnect();
        resolve(canvas.getContext("2d").getImageData(0, 0, 1, 1));
    };
    const observer = new MutationObserver(check);
    observer.observe(document, { subtree: true, attributeFilter: ["aria-busy"] });
    check();
});
"""
AWAIT_PICTURE = f"async () => {{ {DRAWN} await drawn(); }}"
TIME_MOVE = f"""async ([code, scroll]) => {{ {DRAWN}
    await new Promise(resolve => requestAnimationFrame(() => setTimeout(resolve)));
    const began = performance.now();
    if (scroll) document.querySelector(".pane:not(.pinned)").scrollTop = scroll;
    for (const type of ["keydown", "keyup"]) document.dispatchEvent(new KeyboardEvent(type, {{ code, key: "" }}));
    await drawn();
    return performance.now() - began;
}}"""

# Each action is followed by a frame, and gives the time until that has been painted.
TIME_FRAMES = """async () => {
    const [table, filter] = [document.querySelector(".table"), document.querySelector("input[type=search]")];
    const frame = () => new Promise(resolve => requestAnimationFrame(() => setTimeout(resolve)));
    const time = async action => {
        const began = performance.now();
        action();
        await frame();
        return performance.now() - began;
    };
    const times = { scroll: [], filter: [], select: [] };
    for (let i = 0; i < 300; i++) times.scroll.push(await time(() => table.scrollTop += 120));
    for (let i = 0; i < 40; i++) {
        filter.value = "127.0.1".slice(0, i % 8);
        times.filter.push(await time(() => filter.dispatchEvent(new Event("input"))));
        times.select.push(await time(() => table.querySelector(".head input").click()));
    }
    return times;
}"""


class Hub:
    def __init__(self, process: subprocess.Popen[str]) -> None:
        assert process.stdout
        self.url = process.stdout.readline().split()[-1]
        self.own_memory = 0
        threading.Thread(target=self._watch, args=(process.pid,), daemon=True).start()

    def _watch(self, pid: int) -> None:
        """Mapped indexes are the kernel's page cache, which it takes back as it needs, and do not count."""
        with contextlib.suppress(OSError, KeyError):
            while True:
                self.own_memory = max(self.own_memory, status(Path(f"/proc/{pid}/status"))["RssAnon"])
                time.sleep(0.02)

    def get(self, path: str) -> Any:
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(self.url + path) as response:
            return json.load(response)


class Tab:
    """A tab that Playwright does not watch. One that it watches keeps a copy of every response, which is not ours."""

    def __init__(self, browser: Any) -> None:
        self._browser = browser.new_browser_cdp_session()
        self._context = self._browser.send("Target.createBrowserContext")
        target = self._browser.send("Target.createTarget", {"url": "about:blank", **self._context})
        self._session = self._browser.send("Target.attachToTarget", target)
        self._messages: list[Any] = []
        self._browser.on("Target.receivedMessageFromTarget", lambda e: self._messages.append(json.loads(e["message"])))
        self._send("Emulation.setDeviceMetricsOverride", **WINDOW, deviceScaleFactor=1, mobile=False)

    def __enter__(self) -> Tab:
        return self

    def __exit__(self, *_: object) -> None:
        self._browser.send("Target.disposeBrowserContext", self._context)

    def _send(self, method: str, **parameters: object) -> Any:
        message = json.dumps({"id": 1, "method": method, "params": parameters})
        self._messages.clear()
        self._browser.send("Target.sendMessageToTarget", {"message": message, **self._session})
        while not (replies := [reply for reply in self._messages if "id" in reply]):
            time.sleep(0.02)
            self._browser.send("Browser.getVersion")  # Playwright delivers events only during a call.
        if "result" not in replies[0] or "exceptionDetails" in replies[0]["result"]:
            sys.exit(f"{method} failed: {replies[0]}")
        return replies[0]["result"]

    def goto(self, url: str) -> None:
        self._send("Page.navigate", url=url)

    def evaluate(self, function: str, argument: object = None) -> Any:
        expression = f"({function})({json.dumps(argument)})"
        reply = self._send("Runtime.evaluate", expression=expression, awaitPromise=True, returnByValue=True)
        return reply["result"].get("value")


@contextlib.contextmanager
def serving(logdir: Path, cache: Path | str, *targets: str) -> Iterator[Hub]:
    command = [str(FLEETPROF), "serve", *targets, f"--logdir={logdir}", f"--cache={cache}", "--listen", free_address()]
    with subprocess.Popen([*command, "--no-watch"], stdout=subprocess.PIPE, text=True) as process:
        try:
            yield Hub(process)
        finally:
            process.terminate()


def run_folder(logdir: Path) -> Path:
    (folder := logdir / "plugins/profile/run").mkdir(parents=True)
    return folder


def time_our_first_picture(browser: Any, logdir: Path) -> float:
    with tempfile.TemporaryDirectory(dir=logdir.parent) as cache, browser.new_page(viewport=WINDOW) as page:
        began = time.perf_counter()
        with serving(logdir, cache) as hub:
            page.goto(hub.url + "#/runs/run/timeline")
            page.evaluate(AWAIT_PICTURE)
            return time.perf_counter() - began


def time_xprofs_first_picture(file: Path) -> float:
    python = Path(os.environ["FLEETPROF_PEERS_ENV"]) / "bin/python"
    with tempfile.TemporaryDirectory(dir=file.parents[4]) as folder:
        os.link(file, copy := Path(folder, file.name))
        result = subprocess.run([str(python), "-c", XPROF, str(copy)], capture_output=True, text=True, check=False)
    if result.returncode:
        sys.exit(result.stderr)
    return float(result.stdout.split()[-1])


def measure_first(browser: Any, folder: Path, rounds: int) -> int:
    need_namespace("XProf")
    file = run_folder(folder / "logs") / "host.xplane.pb"
    subprocess.run(
        [FLEETPROF, "convert", write_json(folder / "a.json.zst", 1000), file], check=True, capture_output=True
    )
    pairs = [(time_our_first_picture(browser, folder / "logs"), time_xprofs_first_picture(file)) for _ in range(rounds)]
    ours, theirs = zip(*pairs)
    label = f"10M events, {file.stat().st_size / 1e6:.0f} MB"
    figures = Figures("first picture", "XProf", "fleetprof", "times faster")
    figures.compare(label, theirs, ours, "s", least=10)
    plot_bars("first_picture", "Until a new trace is drawn", "s", {label: {"fleetprof": ours, "XProf": theirs}})
    return figures.print()


def evict(folder: Path) -> None:
    for file in folder.iterdir():
        with file.open("rb") as opened:
            os.posix_fadvise(opened.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def time_opening(page: Any, url: str) -> float:
    began = time.perf_counter()
    page.goto(url)
    if "timeline" in url:
        page.evaluate(AWAIT_PICTURE)
    else:
        page.evaluate("""async () => {
            while (!document.querySelector(".heat canvas[width]")) await new Promise(requestAnimationFrame);
        }""")
    return time.perf_counter() - began


def time_moves(page: Any) -> list[float]:
    """Down from the whole run to single kernels and up again, with pans between, and now and then to other ranks."""
    draw = random.Random(1)
    times = []
    for move in range(MOVES):
        zoom = "KeyW" if move % 100 < 50 else "KeyS"
        scroll = draw.randrange(1, 9000) if move % 10 == 9 else 0
        times.append(page.evaluate(TIME_MOVE, [zoom if move % 2 == 0 else draw.choice(["KeyA", "KeyD"]), scroll]))
    return times


def tab_memory(browser: Any) -> int:
    """The peak resident size of the largest renderer, with the libraries that it shares."""
    processes = browser.new_browser_cdp_session().send("SystemInfo.getProcessInfo")["processInfo"]
    return max(status(Path(f"/proc/{p['id']}/status"))["VmHWM"] for p in processes if p["type"] == "renderer")


def measure_scale(browser: Any, folder: Path, millions: int) -> int:
    steps = -(-millions * 1_000_000 // (RANKS * STEP_EVENTS))
    run, cache = run_folder(folder / "logs"), folder / "cache"
    for rank in range(RANKS):
        write_xplane(run / f"rank{rank}.xplane.pb", steps, rank)
    figures = Figures(f"{RANKS * steps * STEP_EVENTS / 1e6:.0f}M events, {RANKS} ranks", "")
    with serving(folder / "logs", cache) as hub:
        began = time.perf_counter()
        while (opened := hub.get("api/runs/run?wait_ms=5000"))["state"] != "ready":
            pass
        figures.add("indexing, once", f"{time.perf_counter() - began:.0f} s")
    if sum(process["events"] for process in opened["processes"]) != RANKS * steps * STEP_EVENTS:
        sys.exit(f"the run was misread: {opened['problems']}")
    figures.add("the index", f"{sum(file.stat().st_size for file in cache.iterdir()) / MIB:.0f} MiB")
    own_memory = hub.own_memory
    for where in ("in the page cache", "on disk only"):
        for tab in ("", "/timeline?open=all"):
            if where == "on disk only":
                evict(cache)
            with serving(folder / "logs", cache) as hub, Tab(browser) as page:
                seconds = time_opening(page, f"{hub.url}#/runs/run{tab}")
                name = "timeline" if tab else "overview"
                figures.add(f"open the {name}, index {where}", f"{seconds:.2f} s", target="1 s", met=seconds <= 1)
                if tab:
                    times = time_moves(page)
                    cell = f"{median(times):.0f} / {percentile(times, 95):.0f} ms"
                    figures.add("  pan or zoom, p50 / p95", cell, target="50 ms", met=percentile(times, 95) <= 50)
                    size = tab_memory(browser)
                    figures.add("  the tab", f"{size / 1e6:.0f} MB", target="300 MB", met=size <= 300e6)
                own_memory = max(own_memory, hub.own_memory)
    figures.add("the hub's own memory", f"{own_memory / MIB:.0f} MiB", target="1 GiB", met=own_memory <= 1024 * MIB)
    return figures.print()


def measure_fleet(browser: Any, folder: Path) -> int:
    """Nothing listens at the targets, so each is a row that says why."""
    need_namespace("a hub that dials 10,000 addresses")
    count = 10_000
    (folder / "targets").write_text("\n".join(f"127.0.{1 + n // 250}.{1 + n % 250}:9012" for n in range(count)))
    figures = Figures(f"a fleet of {count:,}", "p50", "p95")
    with serving(folder, folder / "cache", f"@{folder}/targets") as hub, browser.new_page(viewport=WINDOW) as page:
        page.goto(hub.url)
        page.locator(f".table[aria-rowcount='{count + 1}']").wait_for(timeout=300_000)
        for action, times in page.evaluate(TIME_FRAMES).items():
            limit = 34 if action == "scroll" else 100
            cells = f"{median(times):.0f} ms", f"{percentile(times, 95):.0f} ms"
            figures.add(f"{action}, until painted", *cells, target=f"{limit} ms", met=percentile(times, 95) <= limit)
        figures.add("the hub's own memory", "", f"{hub.own_memory / MIB:.0f} MiB")
    return figures.print()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", choices=["first", "scale", "fleet"])
    parser.add_argument("--millions", type=int, default=100)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    exit_status = 0
    for part in options.parts or ["first", "scale", "fleet"]:
        with tempfile.TemporaryDirectory() as folder, chromium() as browser:
            if part == "first":
                exit_status |= measure_first(browser, Path(folder), options.rounds)
            elif part == "scale":
                exit_status |= measure_scale(browser, Path(folder), options.millions)
            else:
                exit_status |= measure_fleet(browser, Path(folder))
    return exit_status


if __name__ == "__main__":
    sys.exit(main())
