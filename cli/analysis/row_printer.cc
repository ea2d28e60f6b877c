#include "cli/analysis/row_printer.h"

#include <cstdio>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "trace/analysis/results_json.h"
#include "trace/model/json_text.h"
#include "trace/read/json_cursor.h"
#include "trace/utf8.h"

namespace fleetprof::cli {
namespace {

using trace::ResultColumn;

constexpr size_t kMaxCellWidth = 160;

void AppendCsv(std::string& line, std::string_view value, bool is_number) {
  // A spreadsheet would run such text as a formula.
  const std::string text = Printable(value);
  const std::string_view start = absl::StripLeadingAsciiWhitespace(text).substr(0, 1);
  const bool like_formula = !is_number && start.find_first_of("=+-@") != std::string_view::npos;
  if (!like_formula && !text.empty() && text.find_first_of(",;\"") == std::string::npos) {
    line += text;
  } else {
    absl::StrAppend(&line, like_formula ? "\"'" : "\"", absl::StrReplaceAll(text, {{"\"", "\"\""}}), "\"");
  }
}

void AppendJson(std::string& line, std::optional<std::string_view> value, ResultColumn::Type type) {
  if (!value) {
    line += "null";
  } else if (type == ResultColumn::kText) {
    trace::AppendJsonString(line, *value);
  } else if (type == ResultColumn::kNumber && absl::ascii_isdigit(value->back()) && !value->starts_with('.') &&
             !value->starts_with("-.")) {
    line += *value;
  } else {
    // DuckDB writes NaN and Infinity bare, which JSON does not allow.
    const trace::JsonValue parsed = trace::JsonCursor(*value).Value();
    parsed.type == trace::JsonValue::kAbsent ? trace::AppendJsonString(line, *value)
                                             : trace::AppendCanonicalJson(line, parsed);
  }
}

}  // namespace

void RowPrinter::Begin(std::span<const ResultColumn> columns) {
  columns_.assign(columns.begin(), columns.end());
  std::vector<Table::Column> headings;
  std::string line;
  for (const ResultColumn& column : columns) {
    headings.push_back(
        {column.name, column.type == ResultColumn::kNumber ? Table::kRight : Table::kLeft, kMaxCellWidth});
    if (headings.size() > 1) line += ',';
    style_ == kCsv ? AppendCsv(line, column.name, /*is_number=*/false) : trace::AppendJsonString(line, column.name);
  }
  table_ = Table(std::move(headings));
  if (style_ == kCsv) Print(line + "\n");
  if (style_ == kJson)
    Print(absl::StrCat("{\n  \"version\": ", trace::kResultsVersion, ",\n  \"columns\": [", line, "],\n  \"rows\": ["));
}

bool RowPrinter::Add(trace::Database::Row row) {
  ++rows_;
  if (style_ == kTable && columns_.size() == 2 && columns_[1].name == "explain_value") {
    for (const std::string_view line : absl::StrSplit(row[1].value_or(""), '\n')) PrintLine(line);
  } else if (style_ == kTable) {
    std::vector<std::string> cells;
    for (const std::optional<std::string_view>& value : row) cells.emplace_back(value.value_or("NULL"));
    if (rows_ <= kMaxTableRows) table_.AddRow(cells);
  } else {
    std::string line = style_ == kCsv ? "" : rows_ == 1 ? "\n    [" : ",\n    [";
    for (size_t i = 0; i < row.size(); ++i) {
      if (i > 0) line += ',';
      if (style_ == kJson) AppendJson(line, row[i], columns_[i].type);
      if (style_ == kCsv && row[i]) AppendCsv(line, *row[i], columns_[i].type == ResultColumn::kNumber);
    }
    Print(line += style_ == kCsv ? '\n' : ']');
  }
  return std::ferror(stdout) == 0;
}

void RowPrinter::End(std::span<const std::string> missing) {
  if (style_ == kJson) {
    std::string list;
    for (const std::string& text : missing)
      trace::AppendJsonString(list += list.empty() ? "" : ",", trace::ToUtf8(text));
    Print(absl::StrCat(rows_ == 0 ? "" : "\n  ", "],\n  \"missing\": [", list, "]\n}\n"));
  }
  if (style_ != kTable || columns_.empty() || columns_.back().name == "explain_value") return;
  Print(table_.Render());
  if (rows_ > kMaxTableRows)
    Warn(absl::StrCat("showed ", FormatCount(kMaxTableRows), " of ", FormatCount(rows_, "row"),
                      ". --csv and --json give them all"));
}

}  // namespace fleetprof::cli
