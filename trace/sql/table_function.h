// Lets DuckDB scan one of our tables.
#ifndef FLEETPROF_TRACE_SQL_TABLE_FUNCTION_H_
#define FLEETPROF_TRACE_SQL_TABLE_FUNCTION_H_

#include <functional>
#include <string>

#include "trace/sql/duckdb.h"
#include "trace/sql/tables.h"

namespace fleetprof::trace {

struct ScannableTable {
  SqlTable table;
  // Told now and then what share of the rows a scan has taken, on any thread.
  std::function<void(double)> progress;
};

// Makes `function`() a table function. `table` must outlive the database. False if DuckDB refuses.
bool RegisterTable(const DuckDb& api, DuckDb::Handle connection, const std::string& function, ScannableTable& table);

}  // namespace fleetprof::trace

#endif  // FLEETPROF_TRACE_SQL_TABLE_FUNCTION_H_
