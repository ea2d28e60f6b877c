// Downloads, exports and uploads.
#include <algorithm>
#include <fstream>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "hub/api/run_routes.h"
#include "hub/hashing.h"
#include "hub/runs/archive.h"
#include "local/values.h"
#include "trace/draft_file.h"
#include "trace/index/mapped_file.h"
#include "trace/read/locate.h"
#include "trace/utf8.h"

namespace fleetprof::hub {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kBytesType = "application/octet-stream";

Response Download(std::string_view name, uint64_t bytes, std::function<absl::StatusOr<std::string>(uint64_t)> stream) {
  Response response = {.type = std::string(kBytesType), .stream = std::move(stream), .stream_bytes = bytes};
  MakeAttachment(response, name);
  return response;
}

// A link in a run may lead to any file that the hub can read.
absl::Status CheckInside(const client::Store& store, const std::string& path) {
  if (store.folder().empty()) return absl::OkStatus();
  std::error_code ignored;
  const fs::path logdir = fs::canonical(store.folder(), ignored), file = fs::canonical(store.folder() / path, ignored);
  if (!logdir.empty() && std::ranges::mismatch(logdir, file).in1 == logdir.end()) return absl::OkStatus();
  return absl::PermissionDeniedError(absl::StrCat(path, " is a link that leaves the logdir"));
}

Answer DownloadFile(const Library& library, Call& call) {
  for (const std::string& name : call.names) {
    if (absl::Status valid = CheckName(name); !valid.ok()) return valid;
  }
  const std::string path = absl::StrCat(client::RunPath(call.names[0]), "/", call.names[1]);
  const absl::StatusOr<client::StoreEntry> file = library.store->Stat(path);
  if (!file.ok()) return file.status();
  if (absl::Status inside = CheckInside(*library.store, path); !inside.ok()) return inside;
  return Download(call.names[1], file->bytes, [store = library.store, path](uint64_t offset) {
    return store->Read(path, offset, kDownloadPieceBytes);
  });
}

Answer DownloadRun(const Library& library, Call& call) {
  const absl::StatusOr<Run> run = library.catalog.Get(call.names[0]);
  if (!run.ok()) return run.status();
  for (const client::StoreEntry& file : run->contents->files) {
    absl::Status inside = CheckInside(*library.store, absl::StrCat(client::RunPath(run->name), "/", file.name));
    if (!inside.ok()) return inside;
  }
  const auto archive = std::make_shared<Archive>(*library.store, *run);
  return Download(run->name + ".tar", archive->size(), [archive](uint64_t offset) { return archive->Read(offset); });
}

// The warnings are kept beside the file, one a line.
absl::StatusOr<std::vector<std::string>> MakeExport(const Library& library, std::span<const StoredTrace> traces,
                                                    const fs::path& file) {
  // An export holds all of its traces in memory.
  static std::mutex one_at_a_time;
  const std::scoped_lock lock(one_at_a_time);
  const fs::path notes = file.native() + ".txt";
  if (Cache::Use(file) && Cache::Use(notes)) {
    std::vector<std::string> warnings;
    std::ifstream lines(notes);
    for (std::string line; std::getline(lines, line);) warnings.push_back(line);
    return warnings;
  }
  std::vector<Parts> fetched;
  for (const StoredTrace& trace : traces) {
    absl::StatusOr<Parts> parts = FetchParts(*library.store, trace);
    if (!parts.ok()) return parts.status();
    fetched.push_back(*std::move(parts));
  }
  if (absl::Status ready = library.cache.Prepare(); !ready.ok()) return ready;
  library.cache.Trim();
  absl::StatusOr<std::vector<std::string>> warnings = ExportInWorker(fetched, file, library.closing);
  if (std::error_code ignored; warnings.ok() && !(std::ofstream(notes) << absl::StrJoin(*warnings, "\n")).flush())
    fs::remove(notes, ignored);
  return warnings;
}

Answer Export(const Library& library, Call& call) {
  const std::string ending = absl::StrCat(".", call.request.Parameter("format"));
  if (ending != ".pftrace" && ending != ".json.gz" && ending != ".xplane.pb")
    return absl::InvalidArgumentError("'format' must be pftrace, json.gz or xplane.pb");
  const absl::StatusOr<Run> run = library.catalog.Get(call.names[0]);
  if (!run.ok()) return run.status();
  std::vector<StoredTrace> traces;
  std::string keys;
  for (const StoredTrace& trace : run->contents->traces) {
    if (call.Has("file") && call.request.Parameter("file") != trace.parts[0]) continue;
    for (const std::string& part : trace.parts) {
      absl::Status inside = CheckInside(*library.store, absl::StrCat(client::RunPath(run->name), "/", part));
      if (!inside.ok()) return inside;
    }
    traces.push_back(trace);
    keys += library.indexer.FilesOf(trace).timeline;
  }
  if (traces.empty()) return absl::NotFoundError("the run has no such trace");
  const fs::path file = library.cache.PathOf(Fingerprint(keys), ending);
  absl::StatusOr<std::vector<std::string>> warnings = MakeExport(library, traces, file);
  if (!warnings.ok()) return warnings.status();
  if (!call.Has("file"))
    warnings->insert(warnings->end(), run->contents->missing.begin(), run->contents->missing.end());
  const absl::StatusOr<std::shared_ptr<const std::string_view>> bytes = trace::lod::MapFile(file);
  if (!bytes.ok()) return bytes.status();
  if (call.Has("describe")) return Reply(Json::Object({{"bytes", (*bytes)->size()}, {"warnings", *warnings}}));
  return Download(run->name + ending, (*bytes)->size(),
                  [all = *bytes](uint64_t offset) { return std::string(all->substr(offset, kDownloadPieceBytes)); });
}

// A run's traces are told by their endings, and read by their content.
std::string StoredName(std::string_view given, std::string_view head) {
  std::string name = trace::ToUtf8(given.substr(0, 200));
  std::ranges::replace_if(name, [](unsigned char c) { return c < ' ' || c == '\\' || c == 0x7F; }, '_');
  const std::array<fs::path, 1> alone = {name};
  if (!trace::ArrangeRun(alone, {}).traces.empty()) return name;
  if (head.starts_with("\x1F\x8B")) return name + ".json.gz";
  if (head.starts_with("\x28\xB5\x2F\xFD")) return name + ".json.zst";
  // An XSpace begins with a line feed, which is the tag of its planes. So may JSON, which has no other control codes.
  const bool is_xplane = head.starts_with('\n') &&
                         std::ranges::any_of(head, [](unsigned char c) { return c < ' ' && !absl::ascii_isspace(c); });
  return name + (is_xplane ? ".xplane.pb" : ".json");
}

// Leaves the body in `spool`, and returns its first bytes.
absl::StatusOr<std::string> Receive(const Library& library, const Request& request, trace::DraftFile& spool) {
  const uint64_t limit = library.max_upload_bytes;
  absl::Status too_large =
      absl::OutOfRangeError(absl::StrCat("the file is larger than ", local::FormatSize(limit),
                                         ". Copy it into the logdir, or raise the hub's --max-upload"));
  if (uint64_t size = 0; absl::SimpleAtoi(request.Header("content-length"), &size) && size > limit) return too_large;
  if (absl::StartsWithIgnoreCase(request.Header("content-type"), "multipart/"))
    return absl::InvalidArgumentError("send the file itself as the body, as `curl --data-binary @FILE` does");
  std::string head;
  absl::Status status;
  const bool whole = request.read_body([&](std::string_view piece) {
    if (head.size() < 64) head.append(piece.substr(0, 64));
    status = spool.size() + piece.size() > limit ? too_large : spool.Append(piece);
    if (library.closing.stop_requested()) status = absl::UnavailableError("the hub is shutting down");
    return status.ok();
  });
  if (!status.ok()) return status;
  if (!whole) return absl::InvalidArgumentError("the upload broke off, and nothing was kept");
  if (head.empty()) return absl::InvalidArgumentError("the file is empty");
  return head;
}

Answer Upload(const Library& library, Call& call) {
  const std::string_view given = call.request.Parameter("name");
  std::string run(call.request.Parameter("run"));
  absl::Status status = CheckName(given);
  if (status.ok() && !run.empty()) status = CheckName(run);
  if (status.ok()) status = library.cache.Prepare();
  const fs::path spool_path = library.cache.PathOf(RandomName(), ".upload");
  trace::DraftFile spool;
  if (status.ok()) status = spool.Open(spool_path);
  if (!status.ok()) return status;
  const absl::StatusOr<std::string> head = Receive(library, call.request, spool);
  if (!head.ok()) return head.status();
  if (status = spool.Publish(spool_path); !status.ok()) return status;

  const absl::StatusOr<trace::RunFolder> folder =
      run.empty() ? client::CreateRun(library.store) : client::JoinRun(library.store, run);
  if (!folder.ok()) return folder.status();
  run = folder->path().filename();
  if (std::error_code ignored; fs::is_symlink(folder->path(), ignored))
    status = CheckInside(*library.store, client::RunPath(run));
  if (!status.ok()) return status;
  const std::string name = StoredName(given, *head);
  if (status = library.store->Upload(absl::StrCat(client::RunPath(run), "/", name), spool_path); !status.ok()) {
    folder->RemoveIfEmpty();
    return status;
  }
  library.catalog.NoteChange();
  library.journal.Record({call.user.name, "upload", run, absl::StrCat(name, ", ", local::FormatSize(spool.size()))});
  if (const absl::StatusOr<Run> stored = library.catalog.Get(run); stored.ok())
    library.opener.Refresh(*stored, Readiness::kNothing, absl::InfinitePast());
  return Reply(Json::Object({{"run", run}, {"file", name}}));
}

}  // namespace

void AddFileRoutes(const Library& library, Routes& routes) {
  routes.push_back({"GET", "api/runs/*/files/*", Role::kViewer, std::bind_front(DownloadFile, std::cref(library))});
  routes.push_back({"GET", "api/runs/*/archive", Role::kViewer, std::bind_front(DownloadRun, std::cref(library))});
  routes.push_back({"GET", "api/runs/*/export", Role::kViewer, std::bind_front(Export, std::cref(library))});
  routes.push_back({"POST", "api/uploads", Role::kOperator, std::bind_front(Upload, std::cref(library))});
}

}  // namespace fleetprof::hub
