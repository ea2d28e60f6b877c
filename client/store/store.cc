#include "client/store/store.h"

#include <algorithm>
#include <atomic>
#include <ctime>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "client/store/folder_store.h"
#include "client/store/paths.h"
#include "client/store/s3_store.h"
#include "client/store/scratch_folder.h"

namespace fleetprof::client {
namespace {

namespace fs = std::filesystem;

// S3 has no folders to make, so whoever creates this file in a run has begun that run. It is empty.
constexpr std::string_view kClaimFile = ".fleetprof-run";

class StoredRun final : public trace::RemoteRun {
 public:
  StoredRun(std::shared_ptr<Store> store, std::string_view run) : store_(std::move(store)), folder_(RunPath(run)) {}

  // ALREADY_EXISTS if another writer has begun the run, which also shows that we may write there.
  absl::Status Claim() {
    if (!scratch_.status().ok()) return scratch_.status();
    absl::Status status = store_->Create(JoinPath(folder_, kClaimFile), "");
    claimed_ = status.ok();
    return status;
  }

  const fs::path& scratch() const override { return scratch_.path(); }
  bool Has(std::string_view name) override { return store_->Stat(JoinPath(folder_, name)).ok(); }
  void Remove(std::string_view name) override {
    if (store_->Delete(JoinPath(folder_, name)).ok()) --files_;
  }

  absl::Status Upload(std::string_view name, const fs::path& file) override {
    absl::Status status = store_->Upload(JoinPath(folder_, name), file);
    if (status.ok()) ++files_;
    return status;
  }

  void RemoveIfEmpty() override {
    if (files_ == 0 && claimed_.exchange(false)) store_->Delete(JoinPath(folder_, kClaimFile)).IgnoreError();
  }

 private:
  const std::shared_ptr<Store> store_;
  const std::string folder_;
  const ScratchFolder scratch_;
  std::atomic<bool> claimed_ = false;
  std::atomic<int> files_ = 0;  // That we have put there.
};

}  // namespace

bool IsRemote(std::string_view location) {
  const size_t end = location.find("://");
  return end != std::string_view::npos && end > 0 && std::ranges::all_of(location.substr(0, end), absl::ascii_isalnum);
}

absl::StatusOr<std::shared_ptr<Store>> OpenStore(std::string_view logdir) {
  if (logdir.empty()) return absl::InvalidArgumentError("the logdir must not be empty");
  if (!IsRemote(logdir)) return MakeFolderStore(logdir);
  if (absl::StartsWithIgnoreCase(logdir, kS3Scheme)) return MakeS3Store(logdir.substr(kS3Scheme.size()));
  return absl::InvalidArgumentError(
      absl::StrCat(logdir.substr(0, logdir.find(':')),
                   ":// is not supported: use a folder or s3://BUCKET/PREFIX. AWS_ENDPOINT_URL names any server that "
                   "speaks S3"));
}

absl::StatusOr<trace::RunFolder> CreateRun(const std::shared_ptr<Store>& store) {
  if (!store->folder().empty()) return trace::RunFolder::Create(store->folder());
  constexpr int kMostRunsInASecond = 999;
  const std::string stamp = trace::TimestampName(int64_t{time(nullptr)} * 1'000'000'000);
  for (int attempt = 1;; ++attempt) {
    const std::string name = trace::NewRunName(stamp, attempt);
    auto run = std::make_shared<StoredRun>(store, name);
    absl::Status claimed = run->Claim();
    if (claimed.ok()) return trace::RunFolder(store->Location(RunPath(name)), std::move(run));
    if (!absl::IsAlreadyExists(claimed) || attempt == kMostRunsInASecond) return claimed;
  }
}

absl::StatusOr<trace::RunFolder> CreateRun(std::string_view logdir) {
  const absl::StatusOr<std::shared_ptr<Store>> store = OpenStore(logdir);
  if (!store.ok()) return store.status();
  return CreateRun(*store);
}

absl::StatusOr<trace::RunFolder> JoinRun(const std::shared_ptr<Store>& store, std::string_view run) {
  if (!store->folder().empty()) return trace::RunFolder::Join(store->folder(), run);
  if (absl::Status named = trace::CheckRunName(run); !named.ok()) return named;
  auto joined = std::make_shared<StoredRun>(store, run);
  if (absl::Status claimed = joined->Claim(); !claimed.ok() && !absl::IsAlreadyExists(claimed)) return claimed;
  return trace::RunFolder(store->Location(RunPath(run)), std::move(joined));
}

absl::StatusOr<std::vector<trace::TargetRecord>> ReadRecords(Store& store, std::string_view run) {
  const absl::StatusOr<fs::path> folder =
      store.FetchSome(RunPath(run), [](std::string_view name) { return name.ends_with(trace::kRecordSuffix); });
  if (!folder.ok()) return folder.status();
  return trace::ReadRecords(*folder);
}

}  // namespace fleetprof::client
