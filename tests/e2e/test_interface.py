"""What was released stays: the exported symbols and the wire. Also that the guard notices each kind of break."""

import shutil

import pytest

from tests.harness.paths import BUILD_ENV, CC, ROOT

PROTO = """
syntax = "proto3";
package shop;
service Till {
  rpc Pay(Order) returns (Receipt);
  rpc Follow(Order) returns (stream Receipt);
}
message Order {
  message Line { string item = 1; }
  enum Speed { SLOW = 0; FAST = 1; }
  int64 id = 1;
  repeated Line lines = 2;
  map<string, int32> extras = 3;
  oneof means { string card = 4; bool cash = 5; }
  optional Speed speed = 6;
}
message Receipt {}
"""
LIBRARY = "int flag; void begin(void) {} void end(void) {}"


def guard(machine, *arguments, status):
    return machine.run(BUILD_ENV / "bin/python3", ROOT / "tools/interface.py", *arguments, status=status).stdout


def test_the_build_keeps_all_that_was_released(machine):
    assert {file.name for file in (ROOT / "tests/released").glob("*.proto")} >= {"agent.proto", "xplane.proto"}
    assert guard(machine, "check", status=0) == ""


class Shop:
    """A small project that has been released once."""

    def __init__(self, machine):
        self.machine = machine
        self.released = machine.folder / "released"
        (machine.folder / "now").mkdir()
        self.write()
        shutil.copytree(machine.folder / "now", self.released)
        (self.released / "symbols.txt").write_text("begin()\nend()\nflag, 4 bytes\n")

    def write(self, proto=PROTO, library=LIBRARY):
        (self.machine.folder / "now/shop.proto").write_text(proto)
        self.machine.run(CC, "-shared", "-nostdlib", "-xc", "-", "-o", "libshop.so", input=library)

    def guard(self, action, status):
        options = "--released", self.released, "--protos", "now", "--library", "libshop.so"
        return guard(self.machine, action, *options, status=status)


@pytest.fixture
def shop(machine):
    return Shop(machine)


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ("int64 id = 1;", "reserved 1;", "field shop.Order.id is gone"),
        ("int64 id = 1", "int64 number = 1", "field shop.Order.id is gone"),
        ("int64 id = 1", "int64 id = 9", "field shop.Order.id was `int64 = 1`, and is `int64 = 9`"),
        ("int64 id", "sint64 id", "and is `sint64 = 1`"),
        ("repeated Line", "Line", "and is `shop.Order.Line = 2`"),
        ("repeated Line", "repeated Receipt", "and is `repeated shop.Receipt = 2`"),
        ("string item", "bytes item", "field shop.Order.Line.item was"),
        ("string, int32", "string, float", "field shop.Order.ExtrasEntry.value was"),
        ("bool cash = 5; }", "} bool cash = 5;", "was `bool = 5 in oneof means`"),
        ("optional Speed", "Speed", "field shop.Order.speed was `optional"),
        ("FAST = 1", "FAST = 2", "value shop.Order.Speed.FAST was `1`, and is `2`"),
        ("rpc Pay(Order) returns (Receipt);", "", "call shop.Till.Pay is gone"),
        ("Pay(Order)", "Pay(Receipt)", "and is `(shop.Receipt) returns (shop.Receipt)`"),
        ("Pay(Order)", "Pay(stream Order)", "and is `(stream shop.Order)"),
        ("stream Receipt", "Receipt", "call shop.Till.Follow was"),
        ("package shop", "package store", "message shop.Receipt is gone"),
    ],
)
def test_a_break_of_the_wire_is_named(shop, old, new, complaint):
    shop.write(proto=PROTO.replace(old, new))
    assert complaint in shop.guard("check", status=1)


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ("void end", "static void end", "symbol end() is gone"),
        ("int flag", "long flag", "symbol flag, 4 bytes is gone"),
        ("int flag;", "int flag; void helper(void) {}", "symbol helper() is new"),
    ],
)
def test_a_change_of_the_exports_is_named(shop, old, new, complaint):
    shop.write(library=LIBRARY.replace(old, new))
    assert complaint in shop.guard("check", status=1)


def test_additions_pass_and_are_guarded_once_frozen(shop):
    grown = PROTO.replace("Receipt {}", "Receipt { int64 total = 1; }").replace("FAST = 1;", "FAST = 1; NOW = 2;")
    grown = grown.replace("oneof means", "oneof gift { string note = 7; } oneof means")
    grown += "service Returns { rpc Refund(Receipt) returns (Order); }"
    shop.write(proto=grown)
    shop.guard("check", status=0)
    shop.write(proto=grown, library=LIBRARY + " void pause(void) {}")
    shop.guard("freeze", status=0)
    shop.guard("check", status=0)

    shop.write()
    for action in ("freeze", "check"):
        complaints = shop.guard(action, status=1)
        assert "call shop.Returns.Refund is gone" in complaints and "symbol pause() is gone" in complaints
