#include "cli/output.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <mutex>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "nlohmann/json.hpp"
#include "trace/utf8.h"

namespace fleetprof::cli {
namespace {

std::mutex progress_mutex;
bool progress_shown = false;

bool StartsCharacter(char byte) { return (static_cast<unsigned char>(byte) & 0xC0) != 0x80; }

size_t Width(std::string_view text) { return static_cast<size_t>(std::ranges::count_if(text, StartsCharacter)); }

std::string Shorten(std::string text, size_t width) {
  constexpr std::string_view kEllipsis = "...";
  if (width <= kEllipsis.size() || Width(text) <= width) return text;
  size_t end = 0;
  for (size_t kept = 0; !StartsCharacter(text[end]) || kept++ < width - kEllipsis.size();) ++end;
  text.resize(end);
  return text.append(kEllipsis);
}

}  // namespace

std::string Printable(std::string_view text) {
  const std::string valid = trace::ToUtf8(text);
  std::string printable;
  for (size_t i = 0; i < valid.size(); ++i) {
    const auto byte = static_cast<unsigned char>(valid[i]);
    if (byte < 0x20 || byte == 0x7F) {
      absl::StrAppendFormat(&printable, "\\x%02x", byte);
    } else if (byte == 0xC2 && static_cast<unsigned char>(valid[i + 1]) < 0xA0) {
      // Terminals obey U+0080 to U+009F as well.
      absl::StrAppendFormat(&printable, "\\u%04x", static_cast<unsigned char>(valid[++i]));
    } else {
      printable += valid[i];
    }
  }
  return printable;
}

void Print(std::string_view text) {
  ClearProgress();
  std::fwrite(text.data(), 1, text.size(), stdout);
}

void PrintToStderr(std::string_view text) {
  ClearProgress();
  std::fflush(stdout);  // Keeps the order when both go to one file.
  std::fwrite(text.data(), 1, text.size(), stderr);
}

void PrintLine(std::string_view line) { Print(Printable(line) + "\n"); }

void PrintJson(const nlohmann::ordered_json& json) {
  Print(json.dump(2, ' ', /*ensure_ascii=*/true, nlohmann::ordered_json::error_handler_t::replace) + "\n");
}

void Warn(std::string_view message) { PrintToStderr(absl::StrCat("fleetprof: ", Printable(message), "\n")); }

int Fail(std::string_view message) {
  Warn(message);
  return kExitFailed;
}

int Fail(const absl::Status& status) { return Fail(status.message()); }

int UsageError(std::string_view command, std::string_view message) {
  Warn(message);
  PrintToStderr(absl::StrCat("See `fleetprof ", command, command.empty() ? "" : " ", "--help`.\n"));
  return kExitUsage;
}

int FinishOutput(int exit_status) {
  ClearProgress();
  const bool flushed = std::fflush(stdout) == 0;
  if (flushed && std::ferror(stdout) == 0) return exit_status;
  Warn(absl::StrCat("cannot write the output", flushed ? "" : absl::StrCat(": ", std::strerror(errno))));
  return exit_status == kExitDone ? kExitFailed : exit_status;
}

void ShowProgress(std::string_view line) {
  winsize terminal{};
  if (ioctl(STDERR_FILENO, TIOCGWINSZ, &terminal) != 0) return;
  // A line that wraps cannot be taken back.
  const std::string text = Shorten(Printable(line), terminal.ws_col == 0 ? 79 : terminal.ws_col - 1U);
  const std::lock_guard lock(progress_mutex);
  std::fprintf(stderr, "\r%s\x1b[K", text.c_str());
  progress_shown = true;
}

void ClearProgress() {
  const std::lock_guard lock(progress_mutex);
  if (std::exchange(progress_shown, false)) std::fputs("\r\x1b[K", stderr);
}

std::string ShellWord(std::string_view word) {
  const auto plain = [](char c) { return absl::ascii_isalnum(c) || std::strchr("_-./:@=,+%", c) != nullptr; };
  if (!word.empty() && std::ranges::all_of(word, plain)) return std::string(word);
  return absl::StrCat("'", absl::StrReplaceAll(word, {{"'", "'\\''"}}), "'");
}

Table::Table(std::vector<Column> columns) : columns_(std::move(columns)), rows_(1) {
  for (const Column& column : columns_) rows_.front().push_back(Printable(column.heading));
}

void Table::AddRow(const std::vector<std::string>& cells) {
  columns_.resize(std::max(columns_.size(), cells.size()));
  std::vector<std::string>& row = rows_.emplace_back();
  for (const std::string& cell : cells) row.push_back(Shorten(Printable(cell), columns_[row.size()].max_width));
}

std::string Table::Render(std::string_view indent) const {
  std::vector<size_t> widths(columns_.size());
  for (const std::vector<std::string>& row : rows_) {
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], Width(row[i]));
  }
  std::string text;
  for (const std::vector<std::string>& row : rows_) {
    std::string line(indent);
    for (size_t i = 0; i < row.size(); ++i) {
      const std::string padding(widths[i] - Width(row[i]), ' ');
      absl::StrAppend(&line, columns_[i].alignment == kRight ? padding + row[i] : row[i] + padding, "  ");
    }
    absl::StrAppend(&text, absl::StripTrailingAsciiWhitespace(line), "\n");
  }
  return text;
}

}  // namespace fleetprof::cli
