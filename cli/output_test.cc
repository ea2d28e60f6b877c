#include "cli/output.h"

#include "gtest/gtest.h"

namespace fleetprof::cli {
namespace {

TEST(OutputTest, OtherPeoplesTextCannotControlTheTerminal) {
  EXPECT_EQ(Printable("a\x1b[2Jb\n\x7f"), "a\\x1b[2Jb\\x0a\\x7f");
  EXPECT_EQ(Printable("\xC2\x9B µs \x9B"), "\\u009b µs \uFFFD");
}

TEST(OutputTest, ColumnsLineUpByCharactersAndLongCellsAreCut) {
  Table table({{"NAME", Table::kLeft, 8}, {"CALLS", Table::kRight}});
  table.AddRow({"größe", "7"});
  table.AddRow({"ääääääääää", "1,000"});
  table.AddRow({"\r"});
  EXPECT_EQ(table.Render(" "),
            " NAME      CALLS\n"
            " größe         7\n"
            " äääää...  1,000\n"
            " \\x0d\n");
}

TEST(OutputTest, NumbersReadEasily) {
  EXPECT_EQ(FormatCount(999), "999");
  EXPECT_EQ(FormatCount(1234567), "1,234,567");
  EXPECT_EQ(FormatCount(1, "step"), "1 step");
  EXPECT_EQ(FormatCount(0, "process", "processes"), "0 processes");
  EXPECT_EQ(FormatDuration(740), "740 ns");
  EXPECT_EQ(FormatDuration(-12.5e6), "-12.5 ms");
  EXPECT_EQ(FormatDuration(999.9e6), "1.00 s");
  EXPECT_EQ(FormatDuration(600e9), "10.0 min");
}

TEST(OutputTest, SuggestedCommandsCanBePasted) {
  EXPECT_EQ(ShellWord("gpu-7:9012"), "gpu-7:9012");
  EXPECT_EQ(ShellWord("[::1]:9012"), "'[::1]:9012'");
  EXPECT_EQ(ShellWord("Bob's logs"), "'Bob'\\''s logs'");
  EXPECT_EQ(ShellWord(""), "''");
}

}  // namespace
}  // namespace fleetprof::cli
