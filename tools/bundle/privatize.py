"""Gives shared libraries private names, so that they can live in a process that has its own copies of them.

A version script and RTLD_LOCAL are not enough: the loader matches libraries by soname, and resolves a symbol in the
host before it looks at ours. So every soname gets a tag, and every symbol that the libraries define gets a prefix.

    privatize.py libraries --out DIR --isolation LIB NAME...      once, for the environment's libraries
    privatize.py dist --out DIR --libraries DIR [KIND:FILE=DEST]...     lays out dist/ on top of those
"""

import argparse
import os
import re
import shutil
import struct
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

PREFIX = Path(sys.executable).resolve().parent.parent
PRIVATE_FOLDER = Path("lib/fleetprof")
# agent/loader/libraries.cc rewrites the digits to load a further copy in a forked child.
SONAME_TAG = "fprof000-"
SYMBOL_PREFIX = "fprof_"
SYSTEM_LIBRARY = re.compile(r"(libc|libm|libdl|librt|libpthread|libresolv|libutil|libgcc_s)\.so|ld-linux")
SANITIZER_LIBRARY = re.compile(r"lib(a|t|ub)san\.so")
LINKER_SYMBOLS = {"", "_init", "_fini", "_end", "_edata", "__bss_start"}
ISOLATION_LIBRARY = "libisolation.so"
ISOLATED_CALLS = {
    "getenv": "fleetprof_isolated_getenv",
    "secure_getenv": "fleetprof_isolated_getenv",
    "__register_atfork": "fleetprof_isolated_register_atfork",
    "pthread_setname_np": "fleetprof_isolated_setname",
    "__cxa_atexit": "fleetprof_isolated_cxa_atexit",
}

# Where a library looks for its configuration and plug-ins in place of the build machine's cache.
NOWHERE = b"/nonexistent"

SHT_DYNSYM = 11
SHN_UNDEF, SHN_ABS = 0, 0xFFF1
STB_WEAK, STB_GNU_UNIQUE = 2, 10


class Symbol(NamedTuple):
    name: str
    defined: bool
    info_offset: int


def dynamic_symbols(image: bytes | bytearray) -> Iterator[Symbol]:
    (headers_offset,) = struct.unpack_from("<Q", image, 0x28)
    (header_count,) = struct.unpack_from("<H", image, 0x3C)
    headers = [struct.unpack_from("<4xI16xQQI", image, headers_offset + 64 * i) for i in range(header_count)]
    _, table, size, names_index = next(header for header in headers if header[0] == SHT_DYNSYM)
    names = headers[names_index][1]
    for entry in range(table, table + size, 24):
        name, section = struct.unpack_from("<I2xH", image, entry)
        text = image[names + name : image.index(0, names + name)].decode()
        yield Symbol(text, section not in (SHN_UNDEF, SHN_ABS), entry + 4)


def patchelf(file: Path, *arguments: str) -> list[str]:
    return subprocess.check_output([PREFIX / "bin/patchelf", *arguments, file], text=True).split()


def needed(file: Path) -> list[str]:
    """The libraries that `file` needs and that the machine does not provide."""
    names = patchelf(file, "--print-needed")
    return [name for name in names if not SYSTEM_LIBRARY.match(name) and not SANITIZER_LIBRARY.match(name)]


def load_order(roots: list[Path], folder: Path) -> list[Path]:
    """The roots and all that they need from `folder`, each after what it needs."""
    order: dict[Path, None] = {}
    seen: set[Path] = set()

    def visit(file: Path) -> None:
        if file in seen:
            return
        if not file.exists():
            sys.exit(f"{file.name} is needed but not bundled: add it to //tools/bundle:libraries")
        seen.add(file)
        for name in needed(file):
            visit(folder / name)
        order[file] = None

    for root in roots:
        visit(root)
    return list(order)


def copy(source: Path, destination: Path) -> None:
    destination.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(source, destination)
    destination.chmod(0o755 if os.access(source, os.X_OK) else 0o644)


def forget_environments(file: Path) -> None:
    """Removes the paths of the build's environments, such as that in which OpenSSL looks for its configuration.

    On another machine, whoever could create such a path could get code into the process.
    """
    image = file.read_bytes()
    if not image.startswith(b"\x7fELF"):
        return
    # The installer's spelling of the cache, which PREFIX is not if a link leads there.
    (written,) = re.findall(rb"(?m)^prefix=(.*)/", (PREFIX / "lib/pkgconfig/openssl.pc").read_bytes())
    environment = re.compile(re.escape(written) + rb"/\w+-[0-9a-f]{8}")
    # Nothing may move, since the linker lets short strings share the ends of long ones.
    file.write_bytes(environment.sub(lambda path: NOWHERE.ljust(len(path[0]), b"/"), image))


def copy_binary(source: Path, destination: Path, rpath: list[str]) -> None:
    """Copies a binary, stripped and with no path of the build machine, unless it is a sanitizer's build."""
    copy(source, destination)
    if any(SANITIZER_LIBRARY.match(name) for name in patchelf(source, "--print-needed")):
        rpath = [*rpath, str(PREFIX / "lib")]
    else:
        subprocess.check_call([PREFIX / "bin/strip", "--strip-unneeded", destination])
        forget_environments(destination)
    # Setting it first overwrites the old path, which removing alone would leave among the strings.
    patchelf(destination, "--set-rpath", ":".join(rpath))
    if not rpath:
        patchelf(destination, "--remove-rpath")


def privatize(file: Path, private_symbols: set[str], *, is_library: bool) -> None:
    """Makes `file` refer to the private libraries. A library also takes its file's name as its soname."""
    image = bytearray(file.read_bytes())
    symbols = list(dynamic_symbols(image))
    for symbol in symbols:
        # A unique symbol is shared by the whole process, even under RTLD_LOCAL.
        if image[symbol.info_offset] >> 4 == STB_GNU_UNIQUE:
            image[symbol.info_offset] = STB_WEAK << 4 | image[symbol.info_offset] & 0xF
    file.write_bytes(image)

    names = {symbol.name for symbol in symbols}
    renames = {name: SYMBOL_PREFIX + name for name in names & private_symbols}
    edits = [word for name in needed(file) for word in ("--replace-needed", name, SONAME_TAG + name)]
    isolated = sorted(names & ISOLATED_CALLS.keys()) if is_library else []
    if isolated:
        patchelf(file, *(word for name in isolated for word in ("--clear-symbol-version", name)))
        renames |= {name: ISOLATED_CALLS[name] for name in isolated}
        edits += ["--add-needed", SONAME_TAG + ISOLATION_LIBRARY]
    if renames:
        with tempfile.NamedTemporaryFile("w") as table:
            table.writelines(f"{old} {new}\n" for old, new in sorted(renames.items()))
            table.flush()
            patchelf(file, "--rename-dynamic-symbols", table.name)
    if edits:
        patchelf(file, *edits)
    if is_library:
        patchelf(file, "--set-soname", file.name)


def make_libraries(out: Path, isolation: Path, names: list[str]) -> None:
    folder = PREFIX / "lib"
    files = [file for name in names for file in sorted(folder.glob(name))]
    sources = load_order([folder / patchelf(file, "--print-soname")[0] for file in files], folder)
    symbols = {s.name for source in sources for s in dynamic_symbols(source.read_bytes()) if s.defined}
    symbols -= LINKER_SYMBOLS

    def make(source: Path) -> None:
        copy_binary(source, out / (SONAME_TAG + source.name), ["$ORIGIN"])
        privatize(out / (SONAME_TAG + source.name), symbols, is_library=True)

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(make, sources))
    stand_in = out / (SONAME_TAG + ISOLATION_LIBRARY)
    copy_binary(isolation, stand_in, [])
    patchelf(stand_in, "--set-soname", stand_in.name)
    (out / "symbols.txt").write_text("\n".join(sorted(symbols)))


def make_dist(out: Path, libraries: Path, entries: list[str]) -> None:
    symbols = set((libraries / "symbols.txt").read_text().split())
    for entry in entries:
        kind, _, paths = entry.partition(":")
        source, _, name = paths.partition("=")
        if kind == "file":
            copy(Path(source), out / name)
            forget_environments(out / name)
            continue
        if kind == "standalone":
            copy_binary(Path(source), out / name, [])
            if missing := needed(out / name):
                sys.exit(f"{name} may need only glibc, but needs {', '.join(missing)}")
            continue
        is_library = kind == "library"
        file = out / PRIVATE_FOLDER / (SONAME_TAG + name) if is_library else out / name
        to_libraries = os.path.relpath(out / PRIVATE_FOLDER, file.parent)
        copy_binary(Path(source), file, [f"$ORIGIN/{to_libraries}".removesuffix("/.")])
        privatize(file, symbols, is_library=is_library)
        order = load_order([file], libraries)
        for library in order[:-1]:
            if not (out / PRIVATE_FOLDER / library.name).exists():
                copy(library, out / PRIVATE_FOLDER / library.name)
        if is_library:
            Path(f"{file}.order").write_text("".join(f"{library.name}\n" for library in order))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("step", choices=["libraries", "dist"])
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--isolation", type=Path)
    parser.add_argument("--libraries", type=Path)
    parser.add_argument("items", nargs="*")
    options = parser.parse_intermixed_args()
    if options.step == "libraries":
        make_libraries(options.out, options.isolation, options.items)
    else:
        make_dist(options.out, options.libraries, options.items)


if __name__ == "__main__":
    main()
