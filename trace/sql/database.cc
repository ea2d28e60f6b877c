#include "trace/sql/database.h"

#include <unistd.h>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "trace/convert/output_file.h"
#include "trace/utf8.h"

namespace fleetprof::trace {
namespace {

using Handle = DuckDb::Handle;

// Of the schema. It is raised when a column is removed or changes its meaning.
constexpr int kSchemaVersion = 1;

std::string Literal(std::string_view text) { return absl::StrCat("'", absl::StrReplaceAll(text, {{"'", "''"}}), "'"); }

// For errors that would quote our wrapping, and not what the user wrote.
std::string_view WithoutQuotation(std::string_view message) { return message.substr(0, message.find("\n\nLINE ")); }

ResultColumn::Type ResultType(DuckDb::Type type) {
  using enum DuckDb::Type;
  if ((type >= kTinyInt && type <= kDouble) || type == kHugeInt || type == kUnsignedHugeInt || type == kDecimal)
    return ResultColumn::kNumber;
  return type == kBoolean || type == kList || type == kStruct || type == kMap || type == kArray ? ResultColumn::kJson
                                                                                                : ResultColumn::kText;
}

}  // namespace

absl::StatusOr<std::unique_ptr<Database>> Database::Open(std::span<const NamedRun> runs, const Options& options) {
  const absl::StatusOr<const DuckDb*> api = DuckDb::Load(options.library);
  if (!api.ok()) return api.status();
  absl::StatusOr<std::vector<SqlTable>> tables = MakeTables(runs);
  if (!tables.ok()) return tables.status();
  std::unique_ptr<Database> database(new Database(**api));
  absl::Status status = database->Connect(options);
  if (!status.ok()) return status;
  for (SqlTable& table : *tables) {
    const std::string name = table.name;
    const std::string function = absl::StrCat("fleetprof_", name);
    ScannableTable& kept = database->tables_.emplace_back(ScannableTable{std::move(table), options.progress});
    if (!RegisterTable(**api, database->connection_, function, kept))
      return absl::InternalError(absl::StrCat("DuckDB refused the table ", name));
    status.Update(database->Execute(absl::StrCat("CREATE VIEW ", name, " AS FROM ", function, "()")));
  }
  for (const std::string_view view : DerivedViews()) status.Update(database->Execute(std::string(view)));
  if (!options.file_access) status.Update(database->Execute("SET enable_external_access = false"));
  status.Update(database->Execute("SET lock_configuration = true"));
  if (!status.ok()) return status;
  return database;
}

absl::Status Database::Connect(const Options& options) {
  Handle config = nullptr;
  api_.create_config(&config);
  const absl::Cleanup destroy = [&] { api_.destroy_config(&config); };
  api_.set_config(config, "autoinstall_known_extensions", "false");
  api_.set_config(config, "autoload_known_extensions", "false");
  // A large sort spills to disk, by default into the working folder.
  std::error_code no_folder;
  const std::filesystem::path spill = StagingPath(std::filesystem::temp_directory_path(no_folder) / "spill");
  api_.set_config(config, "temp_directory", spill.c_str());
  char* error = nullptr;
  if (api_.open_ext(nullptr, &database_, config, &error) == 0 && api_.connect(database_, &connection_) == 0)
    return absl::OkStatus();
  const absl::Cleanup free_error = [&] { api_.free(error); };
  return absl::InternalError(
      absl::StrCat("cannot start the SQL engine in ", options.library.native(), ": ", absl::NullSafeStringView(error)));
}

Database::~Database() {
  api_.disconnect(&connection_);
  api_.close(&database_);
}

absl::Status Database::Execute(const std::string& sql) {
  DuckDb::Result result;
  const absl::Cleanup destroy = [&] { api_.destroy_result(&result); };
  if (api_.query(connection_, sql.c_str(), &result) == 0) return absl::OkStatus();
  return absl::UnknownError(absl::NullSafeStringView(api_.result_error(&result)));
}

absl::StatusOr<std::vector<ResultColumn>> Database::Describe(const std::string& sql) {
  Handle statement = nullptr;
  const absl::Cleanup destroy = [&] { api_.destroy_prepare(&statement); };
  if (api_.prepare(connection_, sql.c_str(), &statement) != 0) {
    return absl::InvalidArgumentError(absl::NullSafeStringView(api_.prepare_error(statement)));
  }
  std::vector<ResultColumn> columns;
  if (api_.prepared_statement_type(statement) != DuckDb::kSelectStatement) return columns;
  for (uint64_t i = 0; i < api_.prepared_statement_column_count(statement); ++i) {
    char* name = api_.prepared_statement_column_name(statement, i);
    columns.push_back({name, ResultType(api_.prepared_statement_column_type(statement, i))});
    api_.free(name);
  }
  return columns;
}

void Database::ReadRows(DuckDb::Result& result, const std::function<bool(Row)>& on_row) {
  std::vector<std::optional<std::string_view>> row(api_.column_count(&result));
  std::vector<std::string> numbers(row.size());
  while (Handle chunk = api_.fetch_chunk(result)) {
    const absl::Cleanup destroy = [&] { api_.destroy_data_chunk(&chunk); };
    for (uint64_t r = 0; r < api_.data_chunk_get_size(chunk); ++r) {
      for (uint64_t c = 0; c < row.size(); ++c) {
        Handle vector = api_.data_chunk_get_vector(chunk, c);
        const uint64_t* validity = api_.vector_get_validity(vector);
        const void* data = api_.vector_get_data(vector);
        row[c].reset();
        if (validity != nullptr && (validity[r / 64] >> r % 64 & 1) == 0) continue;
        const DuckDb::Type type = api_.column_type(&result, c);
        if (type == DuckDb::kVarchar) row[c] = static_cast<const DuckDb::String*>(data)[r].view();
        if (type == DuckDb::kBigInt) row[c] = numbers[c] = absl::StrCat(static_cast<const int64_t*>(data)[r]);
        if (type == DuckDb::kBoolean) row[c] = static_cast<const bool*>(data)[r] ? "true" : "false";
      }
      if (!on_row(row)) return;
    }
  }
}

absl::Status Database::Query(const std::string& sql,
                             const std::function<void(std::span<const ResultColumn>)>& on_columns,
                             const std::function<bool(Row)>& on_row) {
  if (!IsUtf8(sql)) return absl::InvalidArgumentError("the statement is not UTF-8");
  absl::StatusOr<std::vector<ResultColumn>> columns = Describe(sql);
  if (absl::StrContains(columns.status().message(), "multiple statements")) {
    // DuckDB turns a PIVOT into several, since its columns depend on the data. Only one statement fits in brackets.
    const absl::Status stored = Execute(absl::StrCat("CREATE OR REPLACE TEMP TABLE fleetprof_result AS (",
                                                     sql.substr(0, sql.find_last_not_of("; \t\r\n") + 1), "\n)"));
    if (stored.ok()) return Query("FROM fleetprof_result", on_columns, on_row);
    return absl::InvalidArgumentError(stored.message().starts_with("Parser Error")
                                          ? "give one statement at a time"
                                          : WithoutQuotation(stored.message()));
  }
  if (!columns.ok()) return columns.status();
  // DuckDB spells each of its many types better than we could.
  std::string run = columns->empty() ? sql : "SELECT ";
  for (size_t i = 0; i < columns->size(); ++i) {
    absl::StrAppend(&run, (*columns)[i].type == ResultColumn::kJson ? "to_json(#" : "(#", i + 1, ")::VARCHAR, ");
  }
  if (!columns->empty()) absl::StrAppend(&run, "FROM query(", Literal(sql), ")");

  DuckDb::Result result;
  const absl::Cleanup destroy = [&] { api_.destroy_result(&result); };
  if (api_.query(connection_, run.c_str(), &result) != 0) {
    return absl::InvalidArgumentError(WithoutQuotation(absl::NullSafeStringView(api_.result_error(&result))));
  }
  // The other statements answer with text, as EXPLAIN does, or with a count.
  for (uint64_t i = columns->size(); i < api_.column_count(&result); ++i) {
    const DuckDb::Type type = api_.column_type(&result, i);
    if (type != DuckDb::kVarchar && type != DuckDb::kBigInt && type != DuckDb::kBoolean) {
      return absl::UnimplementedError(absl::StrCat("the statement ran, but only a SELECT can show its column \"",
                                                   api_.column_name(&result, i), "\". Write FROM in place of CALL"));
    }
    columns->push_back({api_.column_name(&result, i), ResultType(type)});
  }
  on_columns(*columns);
  ReadRows(result, on_row);
  return absl::OkStatus();
}

absl::Status Database::WriteParquet(const std::filesystem::path& path, bool replace) {
  // DuckDB gives meanings to "~", "s3://" and more. An absolute path has none.
  std::error_code error;
  const std::filesystem::path staged = std::filesystem::absolute(StagingPath(path), error);
  if (!IsUtf8(staged.native()))
    return absl::InvalidArgumentError(
        absl::StrCat("cannot write ", path.native(), ": for Parquet, the folder's name must be UTF-8"));
  const absl::Status written = Execute(
      absl::StrCat("COPY events TO ", Literal(staged.native()),
                   " (FORMAT parquet, COMPRESSION zstd, KV_METADATA {fleetprof_version: '", kSchemaVersion, "'})"));
  if (written.ok()) return MoveIntoPlace(staged, path, replace);
  unlink(staged.c_str());
  return {written.code(), absl::StrCat("cannot write ", path.native(), ": ",
                                       absl::StrReplaceAll(written.message(), {{staged.native(), path.native()}}))};
}

}  // namespace fleetprof::trace
