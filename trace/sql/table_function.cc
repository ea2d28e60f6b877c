#include "trace/sql/table_function.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <exception>

namespace fleetprof::trace {
namespace {

using Handle = DuckDb::Handle;

// DuckDB's callbacks can reach their context only through the interface itself, of which a process has one.
std::atomic<const DuckDb*> loaded_api;

struct Scan {
  std::vector<uint64_t> columns;
  uint64_t next_row = 0;
};

void Bind(Handle info) {
  constexpr std::array kTypes = {DuckDb::kBoolean, DuckDb::kBigInt, DuckDb::kDouble, DuckDb::kVarchar};
  const DuckDb& api = *loaded_api;
  const SqlTable& table = static_cast<ScannableTable*>(api.bind_get_extra_info(info))->table;
  for (const SqlColumn& column : table.columns) {
    Handle type = api.create_logical_type(kTypes[static_cast<size_t>(column.type)]);
    api.bind_add_result_column(info, column.name.c_str(), type);
    api.destroy_logical_type(&type);
  }
  api.bind_set_cardinality(info, table.rows, true);
}

void Begin(Handle info) {
  const DuckDb& api = *loaded_api;
  auto* scan = new Scan;
  api.init_set_init_data(info, scan, [](void* finished) { delete static_cast<Scan*>(finished); });
  for (uint64_t i = 0; i < api.init_get_column_count(info); ++i)
    scan->columns.push_back(api.init_get_column_index(info, i));
}

void Fill(const DuckDb& api, const SqlColumn& column, uint64_t first_row, uint64_t rows, Handle vector) {
  api.vector_ensure_validity_writable(vector);
  uint64_t* validity = api.vector_get_validity(vector);
  void* data = api.vector_get_data(vector);
  std::string scratch;
  for (uint64_t i = 0; i < rows; ++i) {
    const auto store = [&]<typename T>(const T& value) {
      if constexpr (std::is_same_v<T, std::monostate>) {
        validity[i / 64] &= ~(uint64_t{1} << i % 64);
      } else if constexpr (std::is_same_v<T, std::string_view>) {
        api.vector_assign_string_element_len(vector, i, value.data(), value.size());
      } else {
        static_cast<T*>(data)[i] = value;
      }
    };
    std::visit(store, column.get(first_row + i, scratch));
  }
}

void Produce(Handle info, Handle chunk) try {
  const DuckDb& api = *loaded_api;
  const auto& [table, progress] = *static_cast<ScannableTable*>(api.function_get_extra_info(info));
  Scan& scan = *static_cast<Scan*>(api.function_get_init_data(info));
  const uint64_t rows = std::min(api.vector_size(), table.rows - scan.next_row);
  for (size_t i = 0; i < scan.columns.size(); ++i) {
    // To count rows, DuckDB may ask for a column of its own.
    if (scan.columns[i] < table.columns.size())
      Fill(api, table.columns[scan.columns[i]], scan.next_row, rows, api.data_chunk_get_vector(chunk, i));
  }
  api.data_chunk_set_size(chunk, rows);
  scan.next_row += rows;
  if (progress && rows > 0 && scan.next_row % (1 << 18) == 0)
    progress(static_cast<double>(scan.next_row) / static_cast<double>(table.rows));
} catch (const std::exception& error) {
  loaded_api.load()->function_set_error(info, error.what());
}

}  // namespace

bool RegisterTable(const DuckDb& api, Handle connection, const std::string& function, ScannableTable& table) {
  loaded_api = &api;
  Handle definition = api.create_table_function();
  api.table_function_set_name(definition, function.c_str());
  api.table_function_set_extra_info(definition, &table, nullptr);
  api.table_function_set_bind(definition, Bind);
  api.table_function_set_init(definition, Begin);
  api.table_function_set_function(definition, Produce);
  api.table_function_supports_projection_pushdown(definition, true);
  const bool registered = api.register_table_function(connection, definition) == 0;
  api.destroy_table_function(&definition);
  return registered;
}

}  // namespace fleetprof::trace
