"""Real Chromium, driven by Playwright, and the timeline as a user's hand finds it."""

from __future__ import annotations

import contextlib
import os
import re
import sys
import urllib.parse
from collections.abc import Iterator
from pathlib import Path
from typing import Any

sys.path.append(str(Path(os.environ["FLEETPROF_BROWSER_ENV"], "lib/python3.12/site-packages")))

from playwright.sync_api import expect, sync_playwright

__all__ = ["Timeline", "chromium", "expect"]

expect.set_options(timeout=30_000)

# As hub/page/timeline has them.
HEADER_WIDTH, LANE_PADDING, ROW_HEIGHT = 236, 4, 19


@contextlib.contextmanager
def chromium() -> Iterator[Any]:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=os.environ["FLEETPROF_CHROMIUM"], args=["--disable-gpu"])
        yield browser
        browser.close()


class Timeline:
    def __init__(self, page: Any) -> None:
        self.page = page
        self.stage = page.locator(".stage")
        self.details = page.get_by_role("region", name="Details")

    def settle(self) -> dict[str, str]:
        """Waits until the picture is drawn and the URL says what it shows. Returns the URL's query."""
        expect(self.stage).to_have_attribute("aria-busy", "false")
        # The page changes its URL after a delay, so a longer one that begins later ends later.
        url = self.page.evaluate("new Promise(done => setTimeout(() => done(location.href), 200))")
        return dict(urllib.parse.parse_qsl(url.partition("?")[2]))

    def view(self) -> tuple[int, int]:
        start, end = self.settle()["view"].split(",")
        return int(start), int(end)

    def lane(self, title: str, nth: int = 0) -> Any:
        return self.page.locator(".lane").filter(has_text=re.compile(title)).nth(nth)

    def point(self, lane: Any, time_ns: float, depth: int = 0) -> tuple[float, float]:
        start, end = self.view()
        pixels = self.page.get_by_role("group", name="Tracks", exact=True).evaluate("pane => pane.clientWidth")
        x = HEADER_WIDTH + (pixels - HEADER_WIDTH) * (time_ns - start) / (end - start)
        return x, lane.bounding_box()["y"] + LANE_PADDING + (depth + 0.5) * ROW_HEIGHT

    def color(self, x: float, y: float) -> list[int]:
        """Of the canvas, as red, green, blue and opacity."""
        read = """(canvas, [x, y]) => {
            const { left, top } = canvas.getBoundingClientRect();
            return [...canvas.getContext("2d").getImageData(x - left, y - top, 1, 1).data];
        }"""
        return list(self.stage.locator("canvas").evaluate(read, [x, y]))

    def fact(self, name: str) -> Any:
        return self.details.locator(f"dt:text-is('{name}') + dd")
