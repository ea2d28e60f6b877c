#include "client/store/folder_store.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <random>

#include "client/store/open_file.h"
#include "client/store/paths.h"
#include "trace/draft_file.h"

namespace fleetprof::client {
namespace {

namespace fs = std::filesystem;

absl::Status Failure(int error, std::string_view action, const fs::path& path) {
  return absl::ErrnoToStatus(error, absl::StrCat("cannot ", action, " ", path.native()));
}

absl::StatusOr<StoreEntry> Describe(const fs::path& path) {
  struct stat file{};
  if (stat(path.c_str(), &file) != 0) return Failure(errno == ENOTDIR ? ENOENT : errno, "read", path);
  const int64_t modified = (file.st_mtim.tv_sec * 1'000'000'000) + file.st_mtim.tv_nsec;
  const bool is_folder = S_ISDIR(file.st_mode);
  return StoreEntry{.name = path.filename(),
                    .is_folder = is_folder,
                    .bytes = is_folder ? 0 : static_cast<uint64_t>(file.st_size),
                    .modified_unix_ns = modified,
                    .version = absl::StrCat(file.st_ino, "-", file.st_size, "-", modified)};
}

class FolderStore final : public Store {
 public:
  explicit FolderStore(fs::path logdir) : logdir_(std::move(logdir)) {}

  std::string Location(std::string_view path) const override { return path.empty() ? logdir_ : logdir_ / path; }
  fs::path folder() const override { return logdir_; }

  absl::StatusOr<std::vector<StoreEntry>> List(std::string_view folder) override {
    if (absl::Status spelt = CheckFolder(folder); !spelt.ok()) return spelt;
    std::vector<StoreEntry> entries;
    std::error_code error;
    for (fs::directory_iterator at(logdir_ / folder, error), end; !error && at != end; at.increment(error)) {
      if (at->path().filename().native().starts_with('.')) continue;
      absl::StatusOr<StoreEntry> entry = Describe(at->path());
      if (absl::IsNotFound(entry.status())) continue;
      if (!entry.ok()) return entry.status();
      entries.push_back(*std::move(entry));
    }
    if (error && error.value() != ENOENT) return Failure(error.value(), "read", Location(folder));
    std::ranges::sort(entries, {}, &StoreEntry::name);
    return entries;
  }

  absl::StatusOr<std::vector<StoreEntry>> ListTree(std::string_view folder) override {
    std::vector<StoreEntry> files;
    // A link that leads in a circle ends the walk with ELOOP.
    for (std::vector<std::string> pending = {""}; !pending.empty();) {
      const std::string inner = std::move(pending.back());
      pending.pop_back();
      absl::StatusOr<std::vector<StoreEntry>> entries = List(JoinPath(folder, inner));
      if (!entries.ok()) return entries;
      for (StoreEntry& entry : *entries) {
        entry.name = JoinPath(inner, entry.name);
        if (entry.is_folder) {
          pending.push_back(std::move(entry.name));
        } else {
          files.push_back(std::move(entry));
        }
      }
    }
    std::ranges::sort(files, {}, &StoreEntry::name);
    return files;
  }

  absl::StatusOr<StoreEntry> Stat(std::string_view path) override {
    if (absl::Status spelt = CheckPath(path); !spelt.ok()) return spelt;
    absl::StatusOr<StoreEntry> entry = Describe(logdir_ / path);
    if (entry.ok() && entry->is_folder) return absl::NotFoundError(absl::StrCat(Location(path), " is not a file"));
    return entry;
  }

  absl::StatusOr<std::string> Read(std::string_view path, uint64_t offset, uint64_t bytes) override {
    if (absl::Status spelt = CheckPath(path); !spelt.ok()) return spelt;
    const OpenFile file(logdir_ / path);
    std::string content(std::min(bytes, file.size() - std::min(offset, file.size())), '\0');
    if (absl::Status read = file.Fill(offset, content); !read.ok()) return read;
    return content;
  }

  absl::Status Create(std::string_view path, std::string_view content) override {
    return Write(path, /*replace=*/false, [&](trace::DraftFile& draft) { return draft.Append(content); });
  }
  absl::Status Replace(std::string_view path, std::string_view content) override {
    return Write(path, /*replace=*/true, [&](trace::DraftFile& draft) { return draft.Append(content); });
  }
  absl::Status Upload(std::string_view path, const fs::path& file) override { return Copy(path, false, file); }
  absl::Status UploadOver(std::string_view path, const fs::path& file) override { return Copy(path, true, file); }

  absl::Status Delete(std::string_view path) override {
    if (absl::Status spelt = CheckPath(path); !spelt.ok()) return spelt;
    if (unlink((logdir_ / path).c_str()) == 0 || errno == ENOENT) return absl::OkStatus();
    return Failure(errno, "remove", logdir_ / path);
  }

  absl::Status DeleteTree(std::string_view folder) override {
    if (absl::Status spelt = CheckPath(folder); !spelt.ok()) return spelt;
    std::error_code error;
    fs::remove_all(logdir_ / folder, error);
    return error ? Failure(error.value(), "remove", logdir_ / folder) : absl::OkStatus();
  }

  absl::StatusOr<fs::path> Fetch(std::string_view path) override {
    if (absl::Status found = Stat(path).status(); !found.ok()) return found;
    return logdir_ / path;
  }

  absl::StatusOr<fs::path> FetchSome(std::string_view folder, const NameFilter& /*wanted*/) override {
    if (absl::Status spelt = CheckFolder(folder); !spelt.ok()) return spelt;
    return Location(folder);
  }

 private:
  absl::Status Copy(std::string_view path, bool replace, const fs::path& source) const {
    const OpenFile file(source);
    return Write(path, replace, [&](trace::DraftFile& draft) {
      return file.ForEachBlock(0, file.size(), [&](std::string_view block) { return draft.Append(block); });
    });
  }

  absl::Status Write(std::string_view path, bool replace,
                     absl::FunctionRef<absl::Status(trace::DraftFile&)> fill) const {
    if (absl::Status spelt = CheckPath(path); !spelt.ok()) return spelt;
    const fs::path file = logdir_ / path;
    if (std::error_code error; fs::create_directories(file.parent_path(), error), error) {
      return Failure(error.value() == EEXIST ? ENOTDIR : error.value(), "create the folder", file.parent_path());
    }
    // A draft never takes another file's name, so one that is to do so gets a hidden name first.
    const fs::path named = replace ? file.parent_path() / absl::StrCat(".", std::random_device()(), ".draft") : file;
    trace::DraftFile draft;
    absl::Status status = draft.Open(file);
    if (status.ok()) status = fill(draft);
    if (status.ok()) status = draft.Sync();
    if (status.ok()) status = draft.Publish(named);
    if (status.ok() && replace && rename(named.c_str(), file.c_str()) != 0) status = Failure(errno, "write", file);
    if (status.ok()) draft.Keep();
    return status;
  }

  const fs::path logdir_;
};

}  // namespace

std::shared_ptr<Store> MakeFolderStore(fs::path logdir) { return std::make_shared<FolderStore>(std::move(logdir)); }

}  // namespace fleetprof::client
