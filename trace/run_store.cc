#include "trace/run_store.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <ctime>
#include <set>
#include <system_error>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "nlohmann/json.hpp"
#include "trace/fleet_json.h"
#include "trace/json_size.h"
#include "trace/report_json.h"

namespace fleetprof::trace {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::ordered_json;

constexpr int kRecordVersion = 1;
constexpr std::array<std::string_view, 4> kOutcomeNames = {"saved", "empty", "failed", "summarised"};

// Leaves room for a draft's affixes within a file name's 255 bytes.
constexpr size_t kMaxNameBytes = 180;
constexpr size_t kMaxHostBytes = 128;

std::string SafeName(std::string name, size_t max_bytes) {
  if (name.empty()) return "unknown";
  name.resize(std::min(name.size(), max_bytes));
  std::ranges::replace_if(name, [](char c) { return !absl::ascii_isalnum(c) && c != '-' && c != '.'; }, '_');
  if (name.front() == '.' || name.front() == '-') name.front() = '_';
  return name;
}

std::string PartName(std::string_view name, size_t index) {
  return index == 0 ? absl::StrCat(name, kXPlaneSuffix) : absl::StrCat(name, ".part", index + 1, kXPlaneSuffix);
}

absl::Status FolderError(int error, const fs::path& folder) {
  return absl::ErrnoToStatus(error, absl::StrCat("cannot create the folder ", folder.native()));
}

absl::Status MakeFolders(const fs::path& folder) {
  std::error_code error;
  fs::create_directories(folder, error);
  return error ? FolderError(error.value(), folder) : absl::OkStatus();
}

// Writes a byte, because permissions alone show neither a full disk nor a quota.
absl::Status CheckWritable(const fs::path& folder) {
  DraftFile probe;
  absl::Status status = probe.Open(folder / "probe");
  if (status.ok()) status = probe.Append("\n");
  if (status.ok()) return status;
  const std::string_view cause = status.message().substr(status.message().rfind(':'));
  return {status.code(), absl::StrCat("cannot write in ", folder.native(), cause)};
}

// Makes the names in a folder durable. Many file systems refuse the call, so only a lost write counts as an error.
absl::Status SyncFolder(const fs::path& folder) {
  const int fd = open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (fd < 0) return absl::OkStatus();
  const int error = fsync(fd) == 0 ? 0 : errno;
  close(fd);
  if (error != EIO && error != ENOSPC && error != EDQUOT) return absl::OkStatus();
  return absl::ErrnoToStatus(error, absl::StrCat("cannot write in ", folder.native()));
}

std::string RecordText(const TargetRecord& record) {
  Json parts = Json::array();
  for (const PartFile& part : record.parts) parts.push_back({{"name", part.name}, {"bytes", part.bytes}});
  const Json json = {{"version", kRecordVersion},
                     {"target", record.target},
                     {"outcome", OutcomeName(record.outcome)},
                     {"error", record.error},
                     {"parts", parts},
                     {"report", record.report ? ToJson(*record.report) : Json(nullptr)},
                     {"session_id", record.session_id},
                     {"shard", record.shard},
                     {"clock", ToJson(record.clock)},
                     {"summary", ToJson(record.summary)},
                     {"finding", record.finding}};
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

absl::StatusOr<TargetRecord> ParseRecord(std::string_view text) try {
  const Json json = Json::parse(text, kPruneJson);
  if (const int version = json.at("version").get<int>(); version > kRecordVersion) {
    return absl::UnimplementedError(absl::StrCat("it has format version ", version, ", and this fleetprof reads up to ",
                                                 kRecordVersion, ". Upgrade it."));
  }
  const auto* outcome = std::ranges::find(kOutcomeNames, json.at("outcome").get<std::string>());
  if (outcome == kOutcomeNames.end()) return absl::DataLossError("its outcome is unknown");
  TargetRecord record{.target = json.value("target", ""),
                      .outcome = static_cast<Outcome>(outcome - kOutcomeNames.begin()),
                      .error = json.value("error", ""),
                      .session_id = json.value("session_id", ""),
                      .shard = json.value("shard", ""),
                      .clock = ClockFromJson(json.value("clock", Json())),
                      .summary = DigestFromJson(json.value("summary", Json())),
                      .finding = json.value("finding", "")};
  for (const Json& part : json.value("parts", Json::array())) {
    record.parts.push_back({part.at("name").get<std::string>(), part.at("bytes").get<uint64_t>()});
    if (record.parts.back().name.find('/') != std::string::npos) {
      return absl::DataLossError("it names a part outside its folder");
    }
  }
  if (const auto found = json.find("report"); found != json.end() && !found->is_null()) {
    absl::StatusOr<CaptureReport> report = ReportFromJson(*found);
    if (!report.ok()) return report.status();
    record.report = *std::move(report);
  }
  return record;
} catch (const Json::exception& error) {
  return absl::DataLossError(absl::StrCat("it is malformed: ", error.what()));
}

absl::StatusOr<TargetRecord> ReadRecord(const fs::path& path) {
  constexpr size_t kMaxRecordBytes = size_t{16} << 20;
  const int fd = open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC);
  if (fd < 0) return absl::ErrnoToStatus(errno, "it does not open");
  std::string text;
  std::array<char, 4096> block{};
  ssize_t size = 0;
  while (text.size() <= kMaxRecordBytes && (size = TEMP_FAILURE_RETRY(read(fd, block.data(), block.size()))) > 0) {
    text.append(block.data(), static_cast<size_t>(size));
  }
  const int error = errno;
  close(fd);
  if (size < 0) return absl::ErrnoToStatus(error, "reading failed");
  if (size > 0) return absl::DataLossError("it is too large for a record");
  return ParseRecord(text);
}

}  // namespace

std::string_view OutcomeName(Outcome outcome) { return kOutcomeNames[static_cast<size_t>(outcome)]; }

std::string TimestampName(int64_t unix_ns) {
  const time_t seconds = unix_ns / 1'000'000'000;
  tm local{};
  localtime_r(&seconds, &local);
  std::array<char, 64> text{};
  return {text.data(), strftime(text.data(), text.size(), "%Y_%m_%d_%H_%M_%S", &local)};
}

std::string TraceName(const Identity& identity) {
  std::string name = SafeName(identity.host, kMaxHostBytes);
  if (identity.rank) absl::StrAppend(&name, "_rank", *identity.rank);
  return absl::StrCat(name, "_pid", identity.pid);
}

std::string NewRunName(std::string_view timestamp, int attempt) {
  return attempt == 1 ? std::string(timestamp) : absl::StrCat(timestamp, "_", absl::Dec(attempt, absl::kZeroPad3));
}

absl::Status CheckRunName(std::string_view run) {
  if (!run.empty() && !run.starts_with('.') && run.find('/') == std::string_view::npos) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat("'", run, "' cannot name a run: use one folder name, with no slash and no leading dot"));
}

absl::StatusOr<RunFolder> RunFolder::Create(const fs::path& logdir) {
  const fs::path runs = logdir / "plugins" / "profile";
  if (absl::Status made = MakeFolders(runs); !made.ok()) return made;
  const std::string stamp = TimestampName(int64_t{time(nullptr)} * 1'000'000'000);
  for (int attempt = 1;; ++attempt) {
    const std::string name = NewRunName(stamp, attempt);
    if (mkdir((runs / name).c_str(), 0777) == 0) return Join(logdir, name);
    if (errno != EEXIST) return FolderError(errno, runs / name);
  }
}

absl::StatusOr<RunFolder> RunFolder::Join(const fs::path& logdir, std::string_view run) {
  if (absl::Status named = CheckRunName(run); !named.ok()) return named;
  RunFolder folder(logdir / "plugins" / "profile" / run, nullptr);
  if (absl::Status made = MakeFolders(folder.path()); !made.ok()) return made;
  if (absl::Status writable = CheckWritable(folder.path()); !writable.ok()) {
    folder.RemoveIfEmpty();
    return writable;
  }
  return folder;
}

void RunFolder::RemoveIfEmpty() const {
  if (remote_ != nullptr) return remote_->RemoveIfEmpty();
  rmdir(path_.c_str());
}

TraceWriter::TraceWriter(const RunFolder& run, std::string name)
    : remote_(run.remote_), folder_(run.scratch()), name_(SafeName(std::move(name), kMaxNameBytes)) {}

absl::Status TraceWriter::BeginPart() {
  // Drafts have no names, so another writer may have taken the run for empty and removed it. If it cannot be made
  // again, the draft fails, and with it the Commit.
  MakeFolders(folder_).IgnoreError();
  const fs::path path = folder_ / PartName(name_, parts_.size());
  return parts_.emplace_back().Open(path);
}

absl::Status TraceWriter::Append(std::string_view bytes) {
  if (parts_.empty()) return absl::FailedPreconditionError("a trace was written before its part began");
  return parts_.back().Append(bytes);
}

absl::Status TraceWriter::Sync() {
  for (DraftFile& part : parts_) {
    // A draft that is only on its way to another machine need not outlast a crash.
    if (absl::Status synced = remote_ != nullptr ? part.status() : part.Sync(); !synced.ok()) return synced;
  }
  return absl::OkStatus();
}

absl::Status TraceWriter::Upload(const TargetRecord& record, const std::string& record_name,
                                 const DraftFile& record_file) {
  absl::Status status;
  size_t sent = 0;
  while (sent < parts_.size() &&
         (status = remote_->Upload(record.parts[sent].name, parts_[sent].OpenablePath())).ok()) {
    ++sent;
  }
  if (status.ok()) status = remote_->Upload(record_name, record_file.OpenablePath());
  while (!status.ok() && sent > 0) remote_->Remove(record.parts[--sent].name);
  return status;
}

absl::Status TraceWriter::Publish(const std::string& name, TargetRecord& record) {
  const fs::path path = folder_ / absl::StrCat(name, kRecordSuffix);
  if (remote_ != nullptr ? remote_->Has(path.filename().native()) : access(path.c_str(), F_OK) == 0) {
    return absl::AlreadyExistsError(name);
  }
  record.parts.clear();
  for (const DraftFile& part : parts_) record.parts.push_back({PartName(name, record.parts.size()), part.size()});

  // Everything is on the disk before anything has a name, and the record gets its name last.
  DraftFile file;
  absl::Status status = file.Open(path);
  if (status.ok()) status = file.Append(RecordText(record));
  if (status.ok() && remote_ != nullptr) return Upload(record, path.filename(), file);
  if (status.ok()) status = file.Sync();
  for (size_t i = 0; i < parts_.size() && status.ok(); ++i) status = parts_[i].Publish(folder_ / record.parts[i].name);
  if (status.ok()) status = file.Publish(path);
  if (status.ok()) status = SyncFolder(folder_);
  if (status.ok()) status = SyncFolder(folder_.parent_path());
  if (!status.ok()) return status;
  for (DraftFile& part : parts_) part.Keep();
  file.Keep();
  return status;
}

absl::StatusOr<TargetRecord> TraceWriter::Commit(TargetRecord record) {
  absl::Status status = Sync();
  if (status.ok()) status = MakeFolders(folder_);
  if (status.ok()) status = Publish(name_, record);
  for (int attempt = 2; absl::IsAlreadyExists(status); ++attempt) {
    status = Publish(absl::StrCat(name_, "-", attempt), record);
  }
  parts_.clear();
  if (!status.ok()) return status;
  return record;
}

absl::StatusOr<std::vector<TargetRecord>> ReadRecords(const fs::path& run_folder) {
  std::vector<fs::path> paths;
  std::error_code error;
  for (fs::directory_iterator entry(run_folder, error), end; !error && entry != end; entry.increment(error)) {
    const std::string name = entry->path().filename();
    if (name.ends_with(kRecordSuffix) && !name.starts_with('.')) paths.push_back(entry->path());
  }
  if (error) return absl::ErrnoToStatus(error.value(), absl::StrCat("cannot read ", run_folder.native()));
  std::ranges::sort(paths);
  std::vector<TargetRecord> records;
  for (const fs::path& path : paths) {
    absl::StatusOr<TargetRecord> record = ReadRecord(path);
    if (!record.ok()) {
      return absl::Status(record.status().code(),
                          absl::StrCat("cannot read ", path.native(), ": ", record.status().message()));
    }
    records.push_back(*std::move(record));
  }
  ForgetMendedFailures(records);
  return records;
}

void ForgetMendedFailures(std::vector<TargetRecord>& records) {
  std::set<std::string> sessions;
  for (const TargetRecord& record : records) {
    if (record.outcome != Outcome::kFailed && !record.session_id.empty()) sessions.insert(record.session_id);
  }
  std::erase_if(records, [&](const TargetRecord& record) {
    return record.outcome == Outcome::kFailed && sessions.contains(record.session_id);
  });
}

}  // namespace fleetprof::trace
