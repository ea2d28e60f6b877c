// SQL over traces, on an embedded DuckDB.
//
//   absl::StatusOr<std::unique_ptr<Database>> database = Database::Open(runs, {.library = path});
//   (*database)->Query("SELECT name, sum(duration_ns) FROM kernels GROUP BY name", on_columns, on_row);
//
// It never fetches an extension. Not thread-safe.
#ifndef FLEETPROF_TRACE_SQL_DATABASE_H_
#define FLEETPROF_TRACE_SQL_DATABASE_H_

#include <deque>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "trace/sql/table_function.h"
#include "trace/sql/tables.h"

namespace fleetprof::trace {

struct ResultColumn {
  enum Type : uint8_t {
    kText,
    kNumber,  // Or "inf", "-inf" or "nan".
    kJson,    // A boolean, a list, a map or a struct.
  };
  std::string name;
  Type type = kText;
};

class Database {
 public:
  struct Options {
    std::filesystem::path library;
    // Lets statements read and write files, as COPY does. Leave it off for SQL that is not the user's own.
    bool file_access = false;
    std::function<void(double share_scanned)> progress;
  };

  // The runs must have been read with their arguments, and must outlive the database.
  static absl::StatusOr<std::unique_ptr<Database>> Open(std::span<const NamedRun> runs, const Options& options);
  Database(const Database&) = delete;
  Database& operator=(const Database&) = delete;
  ~Database();

  // Runs one statement. Every value comes as text, or empty for NULL. `on_row` returns whether it wants more.
  using Row = std::span<const std::optional<std::string_view>>;
  absl::Status Query(const std::string& sql, const std::function<void(std::span<const ResultColumn>)>& on_columns,
                     const std::function<bool(Row)>& on_row);

  // Writes the table of events. The file appears whole or not at all. Needs file access.
  absl::Status WriteParquet(const std::filesystem::path& path, bool replace);

 private:
  explicit Database(const DuckDb& api) : api_(api) {}

  absl::Status Connect(const Options& options);
  absl::Status Execute(const std::string& sql);
  // For a SELECT, its columns. For any other statement, none.
  absl::StatusOr<std::vector<ResultColumn>> Describe(const std::string& sql);
  void ReadRows(DuckDb::Result& result, const std::function<bool(Row)>& on_row);

  const DuckDb& api_;
  std::deque<ScannableTable> tables_;
  DuckDb::Handle database_ = nullptr;
  DuckDb::Handle connection_ = nullptr;
};

}  // namespace fleetprof::trace

#endif  // FLEETPROF_TRACE_SQL_DATABASE_H_
