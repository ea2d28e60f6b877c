"""Sends requests to serve.py or search_service until it is interrupted, and then says how many failed."""

from __future__ import annotations

import argparse
import http.client
import itertools
import signal
import sys
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlencode, urlsplit

QUERIES = [
    "The memory budget of a session",
    "Every thread has its own chunk",
    "A trace is kept until it is colected",
    "The status of each process",
    "An error names the cause and the next step",
    "The agent starts on the first conection",
]


def send_requests(address: str, first: int, stop: threading.Event) -> Counter[str]:
    """Counts the outcomes. Keeps its connection if the server allows."""
    outcomes: Counter[str] = Counter()
    connection = http.client.HTTPConnection(address, timeout=60)
    for query in itertools.islice(itertools.cycle(QUERIES), first, None):
        try:
            connection.request("GET", "/?" + urlencode({"q": query}))
            response = connection.getresponse()
            response.read()
            outcomes["answered" if response.status == http.client.OK else f"failed with status {response.status}"] += 1
        except (OSError, http.client.HTTPException) as error:
            outcomes[f"failed ({error})"] += 1
            connection.close()
            stop.wait(0.1)
        if stop.is_set():
            break
    return outcomes


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("url", nargs="?", default="http://127.0.0.1:8000")
    parser.add_argument("--clients", type=int, default=2)
    options = parser.parse_args()
    address = urlsplit(options.url).netloc
    if not address or options.clients < 1:
        parser.error("give a URL such as http://127.0.0.1:8000, and at least one client")

    stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop.set())
    with ThreadPoolExecutor(options.clients) as pool:
        clients = [pool.submit(send_requests, address, first, stop) for first in range(options.clients)]
        print(f"Sending requests to {options.url}", flush=True)
        outcomes = sum((client.result() for client in clients), Counter[str]())
    print("Requests:", ", ".join(f"{count:,} {outcome}" for outcome, count in outcomes.most_common()))
    return 0 if set(outcomes) == {"answered"} else 1


if __name__ == "__main__":
    sys.exit(main())
