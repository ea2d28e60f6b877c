"""Prints "N passed, N failed" for a folder of test reports, and fails unless some passed and none failed.

A report is a JUnit file from pytest, or a build event file from Bazel that points to JUnit files.
"""

import json
import sys
from collections import Counter
from pathlib import Path
from urllib.parse import unquote, urlparse
from xml.etree import ElementTree


def count_junit(file: Path) -> Counter[str]:
    counts: Counter[str] = Counter()
    for case in ElementTree.parse(file).iter("testcase"):
        tags = {child.tag for child in case}
        counts["failed" if tags & {"failure", "error"} else "skipped" if "skipped" in tags else "passed"] += 1
    return counts


def count_bazel(file: Path) -> Counter[str]:
    counts: Counter[str] = Counter()
    for event in map(json.loads, file.read_text().splitlines()):
        if "targetCompleted" in event["id"] and not event.get("completed", {}).get("success"):
            counts["failed"] += 1
        if result := event.get("testResult"):
            cases: Counter[str] = Counter()
            for output in result.get("testActionOutput", []):
                if output["name"] == "test.xml":
                    cases += count_junit(Path(unquote(urlparse(output["uri"]).path)))
            # A crash or a sanitizer's report at exit fails the program without failing any of its cases.
            if result["status"] != "PASSED":
                cases["failed"] = max(cases["failed"], 1)
            counts += cases
    return counts


def main() -> int:
    counts: Counter[str] = Counter()
    for file in Path(sys.argv[1]).iterdir():
        counts += count_junit(file) if file.suffix == ".xml" else count_bazel(file)
    if counts["skipped"]:
        print(f"{counts['skipped']} skipped")
    print(f"{counts['passed']} passed, {counts['failed']} failed")
    return 0 if counts["passed"] and not counts["failed"] else 1


if __name__ == "__main__":
    sys.exit(main())
