// How the commands speak. Results go to stdout; errors, warnings and progress go to stderr.
//
// Names in traces and messages from agents are other people's text. Everything here but Print and PrintToStderr keeps
// such text from sending control codes to the terminal.
#ifndef FLEETPROF_CLI_OUTPUT_H_
#define FLEETPROF_CLI_OUTPUT_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "nlohmann/json_fwd.hpp"
#include "trace/model/wording.h"

namespace fleetprof::cli {

inline constexpr int kExitDone = 0;
inline constexpr int kExitFailed = 1;
inline constexpr int kExitUsage = 2;
inline constexpr int kExitPartial = 3;  // Some targets failed, and the rest were handled.

// Spells out control characters ("\x1b"), and replaces bytes that are not UTF-8.
std::string Printable(std::string_view text);

// These write `text` as it is.
void Print(std::string_view text);
void PrintToStderr(std::string_view text);

// Writes one printable line to stdout.
void PrintLine(std::string_view line = "");

// Writes indented JSON to stdout, in ASCII.
void PrintJson(const nlohmann::ordered_json& json);

// Each writes "fleetprof: MESSAGE" to stderr. Fail and UsageError return the exit status, and UsageError points to the
// command's --help.
void Warn(std::string_view message);
int Fail(std::string_view message);
int Fail(const absl::Status& status);
int UsageError(std::string_view command, std::string_view message);

// Flushes stdout. Returns `exit_status`, or a failure if some of the output could not be written.
int FinishOutput(int exit_status);

// Replaces the one line of progress on stderr, if that is a terminal. Any other output clears it. Thread-safe.
void ShowProgress(std::string_view line);
void ClearProgress();

using trace::FormatCount;
using trace::FormatDuration;

// A word as it must be typed in a shell, for commands that the user is told to run.
std::string ShellWord(std::string_view word);

// Columns that line up.
//
//   Table table({{"NAME"}, {"CALLS", Table::kRight}});
//   table.AddRow({name, FormatCount(calls)});
//   Print(table.Render());
class Table {
 public:
  enum Alignment : uint8_t { kLeft, kRight };
  struct Column {
    std::string heading;
    Alignment alignment = kLeft;
    size_t max_width = 0;  // If not 0, longer cells are cut and end in "...".
  };

  // A table with no headings, aligned left.
  Table() = default;
  explicit Table(std::vector<Column> columns);

  void AddRow(const std::vector<std::string>& cells);
  std::string Render(std::string_view indent = "") const;

 private:
  std::vector<Column> columns_;
  std::vector<std::vector<std::string>> rows_;
};

}  // namespace fleetprof::cli

#endif  // FLEETPROF_CLI_OUTPUT_H_
