// The tables that docs/sql.md describes, worked out cell by cell from traces in memory. Nothing is copied, and a column
// that a query does not name costs nothing.
#ifndef FLEETPROF_TRACE_SQL_TABLES_H_
#define FLEETPROF_TRACE_SQL_TABLES_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "absl/status/statusor.h"
#include "trace/model/trace.h"

namespace fleetprof::trace {

struct NamedRun {
  std::string name;
  Trace trace;
  std::vector<std::string> missing;  // Processes that have no trace.
};

enum class SqlType : uint8_t { kBoolean, kBigInt, kDouble, kText };

// Empty for NULL, and else of its column's type. Text is UTF-8.
using Cell = std::variant<std::monostate, bool, int64_t, double, std::string_view>;

struct SqlColumn {
  std::string name;
  SqlType type;
  // Text may be in `scratch`. Thread-safe.
  std::function<Cell(uint64_t row, std::string& scratch)> get;
};

struct SqlTable {
  std::string name;
  uint64_t rows = 0;
  std::vector<SqlColumn> columns;
};

// The runs must outlive the tables.
absl::StatusOr<std::vector<SqlTable>> MakeTables(std::span<const NamedRun> runs);

// Statements that define further views over the tables.
std::span<const std::string_view> DerivedViews();

}  // namespace fleetprof::trace

#endif  // FLEETPROF_TRACE_SQL_TABLES_H_
