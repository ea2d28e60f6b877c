#include "trace/sql/duckdb.h"

#include <dlfcn.h>

#include "absl/strings/str_cat.h"

namespace fleetprof::trace {
namespace {

absl::StatusOr<const DuckDb*> Bind(const std::filesystem::path& path) {
  void* library = dlopen(path.c_str(), RTLD_LAZY | RTLD_LOCAL);
  if (library == nullptr)
    return absl::FailedPreconditionError(
        absl::StrCat("cannot load the SQL engine: ", dlerror(), ". Install fleetprof again"));
  static DuckDb api;
  std::string missing;
  const auto bind = [&]<typename Function>(Function& function, const char* name) {
    function = reinterpret_cast<Function>(dlsym(library, name));
    if (function == nullptr) missing = name;
  };
#define BIND(name) bind(api.name, "duckdb_" #name)
  BIND(create_config);
  BIND(set_config);
  BIND(destroy_config);
  BIND(open_ext);
  BIND(close);
  BIND(connect);
  BIND(disconnect);
  BIND(free);
  BIND(query);
  BIND(prepare);
  BIND(prepare_error);
  BIND(prepared_statement_type);
  BIND(prepared_statement_column_count);
  BIND(prepared_statement_column_name);
  BIND(prepared_statement_column_type);
  BIND(destroy_prepare);
  BIND(result_error);
  BIND(column_count);
  BIND(column_name);
  BIND(column_type);
  BIND(fetch_chunk);
  BIND(destroy_result);
  BIND(vector_size);
  BIND(data_chunk_get_size);
  BIND(data_chunk_set_size);

  BIND(data_chunk_get_vector);
  BIND(destroy_data_chunk);
  BIND(vector_get_data);
  BIND(vector_get_validity);
  BIND(vector_ensure_validity_writable);
  BIND(vector_assign_string_element_len);
  BIND(create_logical_type);
  BIND(destroy_logical_type);
  BIND(create_table_function);
  BIND(table_function_set_name);
  BIND(table_function_set_extra_info);
  BIND(table_function_set_bind);
  BIND(table_function_set_init);
  BIND(table_function_set_function);
  BIND(table_function_supports_projection_pushdown);
  BIND(register_table_function);
  BIND(destroy_table_function);
  BIND(bind_get_extra_info);
  BIND(bind_add_result_column);
  BIND(bind_set_cardinality);
  BIND(init_get_column_count);
  BIND(init_get_column_index);
  BIND(init_set_init_data);
  BIND(function_get_extra_info);
  BIND(function_get_init_data);
  BIND(function_set_error);
#undef BIND
  if (!missing.empty())
    return absl::FailedPreconditionError(absl::StrCat(path.native(), " lacks ", missing, ". Install fleetprof again"));
  return &api;
}

}  // namespace

absl::StatusOr<const DuckDb*> DuckDb::Load(const std::filesystem::path& library) {
  static const absl::StatusOr<const DuckDb*> api = Bind(library);
  return api;
}

}  // namespace fleetprof::trace
