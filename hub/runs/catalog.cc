#include "hub/runs/catalog.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "client/watch/incident.h"
#include "hub/hashing.h"
#include "hub/http/fields.h"
#include "hub/http/json.h"
#include "trace/read/locate.h"

namespace fleetprof::hub {
namespace {

using client::StoreEntry;

constexpr std::string_view kLabelsFolder = "fleetprof/labels";
constexpr std::string_view kPinsFolder = "fleetprof/pins";
constexpr uint64_t kNotesVersion = 1;
constexpr size_t kMaxNameBytes = 250;
constexpr size_t kMaxLabels = 32;
constexpr size_t kMaxLabelBytes = 200;

std::string NotePath(std::string_view folder, std::string_view run) { return absl::StrCat(folder, "/", run, ".json"); }

const StoreEntry* FindEntry(const std::vector<StoreEntry>& sorted, std::string_view name) {
  const auto found = std::ranges::lower_bound(sorted, name, {}, &StoreEntry::name);
  return found != sorted.end() && found->name == name ? &*found : nullptr;
}

std::string Stamp(const StoreEntry& file) { return absl::StrCat(file.name, "/", file.bytes, "/", file.version, "/"); }

void AddRecord(const trace::TargetRecord& record, RunContents& run) {
  for (const trace::PartFile& part : record.parts) {
    const StoreEntry* file = FindEntry(run.files, part.name);
    if (file != nullptr && file->bytes == part.bytes) run.own_files.insert(part.name);
  }
  if (record.outcome == trace::Outcome::kSummarised) ++run.summarised;
  if (!record.report || record.outcome == trace::Outcome::kSummarised) return;
  const trace::CaptureReport& report = *record.report;
  run.events += report.delivered();
  run.has_triggers |= !report.triggers.empty();
  for (const trace::SourceReport& source : report.sources)
    run.lost_events += source.counts.dropped.value_or(0) + source.counts.rejected + source.counts.overwritten;
  for (const auto& [texts, text] : {std::pair(&run.hosts, report.identity.host),
                                    {&run.jobs, report.identity.job},
                                    {&run.commands, report.identity.command},
                                    {&run.owners, report.owner}}) {
    if (!text.empty()) texts->insert(text);
  }
}

// `files` are in order of name.
RunContents ReadContents(client::Store& store, const std::string& name, std::vector<StoreEntry> files) {
  RunContents run = {.files = std::move(files)};
  std::vector<std::filesystem::path> names;
  for (const StoreEntry& file : run.files) {
    names.emplace_back(file.name);
    run.bytes += file.bytes;
    run.modified_unix_ns = std::max(run.modified_unix_ns, file.modified_unix_ns);
    run.is_recording |= file.name.ends_with(trace::kRecordingMarkerSuffix);
    if (file.name.ends_with(trace::kRecordSuffix)) run.own_files.insert(file.name);
  }
  absl::StatusOr<std::vector<trace::TargetRecord>> records = std::vector<trace::TargetRecord>();
  if (!run.own_files.empty()) records = client::ReadRecords(store, name);
  const std::span<const trace::TargetRecord> known = records.ok() ? *records : std::span<const trace::TargetRecord>();
  trace::RunFiles arranged = trace::ArrangeRun(names, known);
  run.missing = std::move(arranged.missing);
  if (!records.ok()) {
    run.missing.emplace_back(records.status().message());
    run.own_files.clear();
    run.has_unread_records = true;
  }
  std::map<std::string_view, int64_t> clock_errors;
  for (const trace::TargetRecord& record : known) {
    AddRecord(record, run);
    if (record.clock && !record.parts.empty()) clock_errors[record.parts[0].name] = record.clock->error_ns;
  }
  std::error_code ignored;
  // What a link leads to may be pinned under its own name, or outside the logdir.
  if (!store.folder().empty() && std::filesystem::is_symlink(store.folder() / client::RunPath(name), ignored))
    run.own_files.clear();
  const std::string logdir =
      store.folder().empty() ? store.Location("") : std::filesystem::weakly_canonical(store.folder(), ignored).native();
  // XProf adds files of its own to a run, which must not count as a change.
  std::string revision = absl::StrCat(known.size(), "/", run.missing.size());
  for (const trace::TraceFiles& found : arranged.traces) {
    StoredTrace& stored = run.traces.emplace_back(StoredTrace{.run = name});
    std::string identity = absl::StrCat(logdir, "/", name, "/");
    for (const std::filesystem::path& part : found.parts) {
      const StoreEntry& file = *FindEntry(run.files, part.native());
      stored.parts.push_back(file.name);
      stored.bytes += file.bytes;
      identity += Stamp(file);
    }
    revision += stored.key = Fingerprint(identity);
    if (clock_errors.contains(stored.parts[0])) stored.clock_error_ns = clock_errors[stored.parts[0]];
  }
  run.processes = std::max(known.size(), run.traces.size());
  run.revision = Fingerprint(revision);
  return run;
}

using FilesByRun = std::map<std::string, absl::StatusOr<std::vector<StoreEntry>>>;

// A bucket is listed in one sweep. In a folder, a run that cannot be read spares the others.
absl::StatusOr<FilesByRun> ListFiles(client::Store& store) {
  const bool is_bucket = store.folder().empty();
  absl::StatusOr<std::vector<StoreEntry>> entries =
      is_bucket ? store.ListTree(client::kRunsFolder) : store.List(client::kRunsFolder);
  if (!entries.ok()) return entries.status();
  FilesByRun by_run;
  for (StoreEntry& entry : *entries) {
    if (entry.is_folder && !is_bucket) {
      auto& files = by_run[entry.name] = store.List(client::RunPath(entry.name));
      if (files.ok()) std::erase_if(*files, [](const StoreEntry& file) { return file.is_folder; });
    }
    const size_t slash = entry.name.find('/');
    if (entry.is_folder || slash == std::string::npos || slash != entry.name.rfind('/')) continue;
    auto& files = by_run.try_emplace(entry.name.substr(0, slash), std::vector<StoreEntry>()).first->second;
    entry.name.erase(0, slash + 1);
    files->push_back(std::move(entry));
  }
  return by_run;
}

}  // namespace

absl::Status CheckName(std::string_view name) {
  if (!name.empty() && name.size() <= kMaxNameBytes && !name.starts_with('.') &&
      name.find_first_of(std::string_view("/\0", 2)) == name.npos) {
    return absl::OkStatus();
  }
  return absl::InvalidArgumentError("a name has 1 to 250 bytes, no slash and no leading dot");
}

absl::Status CheckLabels(const std::vector<std::string>& labels) {
  const auto fits = [](const std::string& label) { return !label.empty() && label.size() <= kMaxLabelBytes; };
  if (labels.size() <= kMaxLabels && std::ranges::all_of(labels, fits)) return absl::OkStatus();
  return absl::InvalidArgumentError("a run may have 32 labels, each of 1 to 200 bytes");
}

Run Catalog::Assemble(const std::string& name, std::vector<StoreEntry> files, bool pinned,
                      const StoreEntry* labels_file) {
  std::ranges::sort(files, {}, &StoreEntry::name);
  std::unique_lock lock(mutex_);
  std::shared_ptr<const RunContents> contents = contents_[name];
  Labels labels = labels_[name];
  lock.unlock();
  // Records that could not be read are tried again, since a network's fault passes.
  if (!contents || contents->has_unread_records || !std::ranges::equal(contents->files, files, {}, Stamp, Stamp))
    contents = std::make_shared<RunContents>(ReadContents(store_, name, std::move(files)));
  if (labels_file == nullptr) {
    labels = {};
  } else if (labels.version != labels_file->version) {
    const absl::StatusOr<std::string> text = store_.Read(NotePath(kLabelsFolder, name), 0, 1 << 20);
    Fields fields(text.value_or(""));
    labels = {labels_file->version, fields.Texts("labels").value_or(std::vector<std::string>())};
    if (fields.Count("version") != kNotesVersion || !fields.status().ok()) {
      labels = {.fault = absl::StrCat("its labels cannot be read: ",
                                      text.ok() ? "the file is damaged or too new" : text.status().message())};
    }
  }
  lock.lock();
  contents_[name] = contents;
  labels_[name] = labels;
  return {name, contents, pinned, labels.labels, labels.fault};
}

absl::StatusOr<std::vector<Run>> Catalog::Scan() {
  absl::StatusOr<FilesByRun> by_run = ListFiles(store_);
  if (!by_run.ok()) return by_run.status();
  const absl::StatusOr<std::vector<StoreEntry>> pins = store_.List(kPinsFolder), labels = store_.List(kLabelsFolder);
  if (!pins.ok() || !labels.ok()) return pins.ok() ? labels.status() : pins.status();
  std::vector<Run> runs;
  for (auto& [name, own] : *by_run) {
    const std::string note = name + ".json";
    Run run = Assemble(name, own.value_or(std::vector<StoreEntry>()), FindEntry(*pins, note) != nullptr,
                       FindEntry(*labels, note));
    if (!own.ok())
      run.contents = std::make_shared<RunContents>(RunContents{.missing = {std::string(own.status().message())}});
    if (run.contents->processes > 0 || !run.contents->missing.empty()) runs.push_back(std::move(run));
  }
  std::ranges::sort(runs, std::greater(),
                    [](const Run& run) { return std::tie(run.contents->modified_unix_ns, run.name); });
  const std::scoped_lock lock(mutex_);
  const auto is_gone = [&](const auto& entry) { return !by_run->contains(entry.first); };
  std::erase_if(contents_, is_gone);
  std::erase_if(labels_, is_gone);
  return runs;
}

absl::StatusOr<std::vector<Run>> Catalog::List() {
  const std::scoped_lock scanning(scan_mutex_);
  std::unique_lock lock(mutex_);
  const absl::Time began = absl::Now();
  if (began < listed_until_) return listed_;
  const uint64_t changes = changes_;
  lock.unlock();
  absl::StatusOr<std::vector<Run>> runs = Scan();
  lock.lock();
  if (!runs.ok() || changes != changes_) return runs;
  listed_ = *runs;
  // At most a fifth of the time goes to scanning.
  listed_until_ = absl::Now() + 4 * std::min(absl::Now() - began, absl::Seconds(5));
  return runs;
}

absl::StatusOr<Run> Catalog::Get(std::string_view name) {
  if (absl::Status valid = CheckName(name); !valid.ok()) return valid;
  absl::StatusOr<std::vector<StoreEntry>> files = store_.List(client::RunPath(name));
  if (!files.ok()) return files.status();
  std::erase_if(*files, [](const StoreEntry& file) { return file.is_folder; });
  if (files->empty())
    return absl::NotFoundError(absl::StrCat("there is no run '", name, "'. It may have been deleted"));
  const absl::StatusOr<StoreEntry> pin = store_.Stat(NotePath(kPinsFolder, name));
  const absl::StatusOr<StoreEntry> labels = store_.Stat(NotePath(kLabelsFolder, name));
  for (const absl::Status& status : {pin.status(), labels.status()}) {
    if (!status.ok() && !absl::IsNotFound(status)) return status;
  }
  return Assemble(std::string(name), *std::move(files), pin.ok(), labels.ok() ? &*labels : nullptr);
}

void Catalog::NoteChange() {
  const std::scoped_lock lock(mutex_);
  ++changes_;
  listed_until_ = absl::InfinitePast();
}

absl::Status Catalog::SetLabels(std::string_view run, const std::vector<std::string>& labels) {
  if (absl::Status valid = CheckLabels(labels); !valid.ok()) return valid;
  absl::Status status = store_.Replace(NotePath(kLabelsFolder, run),
                                       Json::Object({{"version", kNotesVersion}, {"labels", labels}}).text());
  NoteChange();
  return status;
}

absl::Status Catalog::SetPinned(std::string_view run, bool pinned) {
  const std::string path = NotePath(kPinsFolder, run);
  absl::Status status =
      pinned ? store_.Replace(path, Json::Object({{"version", kNotesVersion}}).text()) : store_.Delete(path);
  NoteChange();
  return status;
}

absl::Status Catalog::CheckUnpinned(std::string_view run) {
  const absl::Status pin = store_.Stat(NotePath(kPinsFolder, run)).status();
  if (pin.ok()) return absl::FailedPreconditionError(absl::StrCat(run, " is pinned. Unpin it first"));
  return absl::IsNotFound(pin) ? absl::OkStatus() : pin;
}

absl::Status Catalog::Delete(std::string_view run) {
  absl::Status status = CheckName(run);
  if (status.ok()) status = CheckUnpinned(run);
  if (status.ok()) status = store_.DeleteTree(client::RunPath(run));
  if (status.ok()) status = store_.Delete(NotePath(kLabelsFolder, run));
  if (status.ok()) status = client::ForgetIncident(store_, run);
  NoteChange();
  return status;
}

absl::Status Catalog::Expire(const Run& run) {
  absl::Status status = CheckUnpinned(run.name);
  // The records go last, so that whatever an interruption leaves is still known to be ours.
  for (const bool records : {false, true}) {
    for (const std::string& file : run.contents->own_files) {
      if (status.ok() && file.ends_with(trace::kRecordSuffix) == records)
        status = store_.Delete(absl::StrCat(client::RunPath(run.name), "/", file));
    }
  }
  if (status.ok()) status = client::ForgetIncident(store_, run.name);
  if (status.ok() && run.contents->own_files.size() == run.contents->files.size()) {
    status = store_.Delete(NotePath(kLabelsFolder, run.name));
    // XProf would list the empty folder. This removes no other.
    std::error_code ignored;
    if (!store_.folder().empty()) std::filesystem::remove(store_.folder() / client::RunPath(run.name), ignored);
  }
  NoteChange();
  return status;
}

}  // namespace fleetprof::hub
