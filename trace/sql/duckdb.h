// The part of DuckDB's C interface that we call, bound when it is first needed.
//
// The library and its Unicode tables are 90 MB, so only `query` and Parquet load them. conda-forge's package has no
// header. The interface is stable across versions.
#ifndef FLEETPROF_TRACE_SQL_DUCKDB_H_
#define FLEETPROF_TRACE_SQL_DUCKDB_H_

#include <array>
#include <cstdint>
#include <cstring>
#include <filesystem>
#include <string_view>

#include "absl/status/statusor.h"

namespace fleetprof::trace {

struct DuckDb {
  // Loads the library once. It is never unloaded.
  static absl::StatusOr<const DuckDb*> Load(const std::filesystem::path& library);

  using Handle = void*;
  using Failed = int;  // 0 is success.
  struct Result {
    std::array<void*, 6> opaque{};
  };
  // A VARCHAR in a vector.
  struct String {
    std::string_view view() const {
      const char* pointer = nullptr;
      std::memcpy(static_cast<void*>(&pointer), &bytes[4], sizeof pointer);
      return {size <= bytes.size() ? bytes.data() : pointer, size};
    }
    uint32_t size;
    std::array<char, 12> bytes;  // The text if it fits, and else four of its bytes and a pointer.
  };
  enum Type : int {  // NOLINT(performance-enum-size): as in C.
    kBoolean = 1,
    kTinyInt = 2,  // The other integers and FLOAT lie between it and DOUBLE.
    kBigInt = 5,

    kDouble = 11,
    kHugeInt = 16,
    kVarchar = 17,
    kDecimal = 19,
    kList = 24,
    kStruct = 25,
    kMap = 26,
    kUnsignedHugeInt = 32,
    kArray = 33,
  };
  static constexpr int kSelectStatement = 1;

  Failed (*create_config)(Handle*);
  Failed (*set_config)(Handle, const char*, const char*);
  void (*destroy_config)(Handle*);
  Failed (*open_ext)(const char*, Handle*, Handle, char**);
  void (*close)(Handle*);
  Failed (*connect)(Handle, Handle*);
  void (*disconnect)(Handle*);
  void (*free)(void*);

  Failed (*query)(Handle, const char*, Result*);
  Failed (*prepare)(Handle, const char*, Handle*);
  const char* (*prepare_error)(Handle);
  int (*prepared_statement_type)(Handle);
  uint64_t (*prepared_statement_column_count)(Handle);
  char* (*prepared_statement_column_name)(Handle, uint64_t);
  Type (*prepared_statement_column_type)(Handle, uint64_t);
  void (*destroy_prepare)(Handle*);
  const char* (*result_error)(Result*);
  uint64_t (*column_count)(Result*);
  const char* (*column_name)(Result*, uint64_t);
  Type (*column_type)(Result*, uint64_t);
  Handle (*fetch_chunk)(Result);
  void (*destroy_result)(Result*);

  uint64_t (*vector_size)();
  uint64_t (*data_chunk_get_size)(Handle);
  void (*data_chunk_set_size)(Handle, uint64_t);

  Handle (*data_chunk_get_vector)(Handle, uint64_t);
  void (*destroy_data_chunk)(Handle*);
  void* (*vector_get_data)(Handle);
  uint64_t* (*vector_get_validity)(Handle);
  void (*vector_ensure_validity_writable)(Handle);
  void (*vector_assign_string_element_len)(Handle, uint64_t, const char*, uint64_t);
  Handle (*create_logical_type)(Type);
  void (*destroy_logical_type)(Handle*);

  Handle (*create_table_function)();
  void (*table_function_set_name)(Handle, const char*);
  void (*table_function_set_extra_info)(Handle, void*, void (*)(void*));
  void (*table_function_set_bind)(Handle, void (*)(Handle));
  void (*table_function_set_init)(Handle, void (*)(Handle));
  void (*table_function_set_function)(Handle, void (*)(Handle, Handle));
  void (*table_function_supports_projection_pushdown)(Handle, bool);
  Failed (*register_table_function)(Handle, Handle);
  void (*destroy_table_function)(Handle*);
  void* (*bind_get_extra_info)(Handle);
  void (*bind_add_result_column)(Handle, const char*, Handle);
  void (*bind_set_cardinality)(Handle, uint64_t, bool);
  uint64_t (*init_get_column_count)(Handle);
  uint64_t (*init_get_column_index)(Handle, uint64_t);
  void (*init_set_init_data)(Handle, void*, void (*)(void*));
  void* (*function_get_extra_info)(Handle);
  void* (*function_get_init_data)(Handle);
  void (*function_set_error)(Handle, const char*);
};

}  // namespace fleetprof::trace

#endif  // FLEETPROF_TRACE_SQL_DUCKDB_H_
