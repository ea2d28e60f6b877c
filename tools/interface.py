"""Guards what programs and clients rely on: the agent's exported symbols, and the wire.

    interface.py check      lists how the build departs from tests/released/, and fails if it does
    interface.py freeze     records additions there. It refuses a break, which has to be edited in by hand

It runs in the build environment, whose protoc and nm it uses.
"""

from __future__ import annotations

import argparse
import ast
import shutil
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
ENVIRONMENT = Path(sys.prefix)

Node = defaultdict[str, list[Any]]
"""A message in Protobuf's text format: each field's values."""


def exported_symbols(library: Path) -> set[str]:
    """A variable's size counts too, since a program holds its own copy."""
    listing = subprocess.check_output([ENVIRONMENT / "bin/nm", "-D", "--defined-only", "-P", library], text=True)
    rows = (line.split() for line in listing.splitlines())
    return {f"{name}()" if kind in "TWi" else f"{name}, {int(size, 16)} bytes" for name, kind, _, size in rows}


def describe_protos(folder: Path) -> Node:
    names = sorted(file.name for file in folder.glob("*.proto"))
    protoc = [str(ENVIRONMENT / "bin/protoc"), f"-I{folder}", f"-I{ENVIRONMENT / 'include'}"]
    encoded = subprocess.check_output([*protoc, "--descriptor_set_out=/dev/stdout", *names])
    decode = ["--decode=google.protobuf.FileDescriptorSet", "google/protobuf/descriptor.proto"]
    stack: list[Node] = [defaultdict(list)]
    for line in map(str.strip, subprocess.check_output([*protoc, *decode], input=encoded).decode().splitlines()):
        if line == "}":
            stack.pop()
        elif line.endswith(" {"):
            stack.append(defaultdict(list))
            stack[-2][line.removesuffix(" {")].append(stack[-1])
        else:
            key, _, value = line.partition(": ")
            stack[-1][key].append(ast.literal_eval(value) if value.startswith('"') else value)
    return stack[0]


def field_shape(field: Node, message: Node) -> str:
    kind = field["type_name"][0][1:] if field["type_name"] else field["type"][0].removeprefix("TYPE_").lower()
    shape = f"{kind} = {field['number'][0]}"
    if field["label"] == ["LABEL_REPEATED"]:
        return f"repeated {shape}"
    if field["proto3_optional"]:
        return f"optional {shape}"
    if field["oneof_index"]:
        return f"{shape} in oneof {message['oneof_decl'][int(field['oneof_index'][0])]['name'][0]}"
    return shape


def wire_facts(scope: str, node: Node) -> Iterator[tuple[str, str]]:
    """The full name and the shape of everything in a file or a message."""
    for field in node["field"]:
        yield f"field {scope}.{field['name'][0]}", field_shape(field, node)
    for message in node["message_type"] + node["nested_type"]:
        yield f"message {scope}.{message['name'][0]}", ""
        yield from wire_facts(f"{scope}.{message['name'][0]}", message)
    for enum in node["enum_type"]:
        for value in enum["value"]:
            yield f"value {scope}.{enum['name'][0]}.{value['name'][0]}", value["number"][0]
    for service in node["service"]:
        for method in service["method"]:
            request = ("stream " if method["client_streaming"] == ["true"] else "") + method["input_type"][0][1:]
            reply = ("stream " if method["server_streaming"] == ["true"] else "") + method["output_type"][0][1:]
            yield f"call {scope}.{service['name'][0]}.{method['name'][0]}", f"({request}) returns ({reply})"


def wire(folder: Path) -> dict[str, str]:
    files = describe_protos(folder)["file"]
    return dict(fact for file in files for fact in wire_facts("".join(file["package"]), file))


def wire_breaks(released: Path, protos: Path) -> Iterator[str]:
    now = wire(protos)
    for name, shape in wire(released).items():
        if name not in now:
            yield f"{name} is gone"
        elif now[name] != shape:
            yield f"{name} was `{shape}`, and is `{now[name]}`"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("action", choices=["check", "freeze"])
    parser.add_argument("--released", type=Path, default=ROOT / "tests/released")
    parser.add_argument("--protos", type=Path, default=ROOT / "proto")
    parser.add_argument("--library", type=Path, default=ROOT / "dist/lib/libfleetprof.so")
    options = parser.parse_args()

    listing = options.released / "symbols.txt"
    listed, exported = set(listing.read_text().splitlines()), exported_symbols(options.library)
    problems = [f"symbol {symbol} is gone" for symbol in sorted(listed - exported)]
    problems += wire_breaks(options.released, options.protos)
    if options.action == "check":
        # An export is a promise, so none is made by accident.
        problems += [f"symbol {symbol} is new: ./dev freeze lists it" for symbol in sorted(exported - listed)]
    elif not problems:
        listing.write_text("".join(f"{symbol}\n" for symbol in sorted(exported)))
        for file in options.protos.glob("*.proto"):
            shutil.copyfile(file, options.released / file.name)
    for problem in problems:
        print(problem)
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())
