// Prints the result of a query as it arrives.
#ifndef FLEETPROF_CLI_ANALYSIS_ROW_PRINTER_H_
#define FLEETPROF_CLI_ANALYSIS_ROW_PRINTER_H_

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "cli/output.h"
#include "trace/sql/database.h"

namespace fleetprof::cli {

class RowPrinter {
 public:
  enum Style : uint8_t { kTable, kCsv, kJson };

  // A table shows this many rows, since it must hold them all to line them up.
  static constexpr uint64_t kMaxTableRows = 10'000;

  explicit RowPrinter(Style style) : style_(style) {}

  void Begin(std::span<const trace::ResultColumn> columns);
  // False once the output has failed.
  bool Add(trace::Database::Row row);
  void End(std::span<const std::string> missing);

 private:
  Style style_;
  std::vector<trace::ResultColumn> columns_;
  Table table_;
  uint64_t rows_ = 0;
};

}  // namespace fleetprof::cli

#endif  // FLEETPROF_CLI_ANALYSIS_ROW_PRINTER_H_
