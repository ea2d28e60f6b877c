#include "client/store/s3_store.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "client/store/bucket.h"
#include "client/store/cache.h"
#include "client/store/paths.h"
#include "client/store/s3_upload.h"
#include "client/store/xml.h"

namespace fleetprof::client {
namespace {

namespace fs = std::filesystem;

int64_t ParseUnixNanos(std::string_view format, std::string_view text) {
  absl::Time time;
  return absl::ParseTime(format, text, &time, nullptr) ? absl::ToUnixNanos(time) : 0;
}

// Servers differ in whether a listing puts quotes around it.
std::string BareEtag(std::string_view etag) {
  return std::string(absl::StripSuffix(absl::StripPrefix(etag, "\""), "\""));
}

// A key can be any text. One that is no path, such as "a/../b", is never handed on.
bool IsShown(const StoreEntry& entry) {
  return CheckPath(entry.name).ok() && !entry.name.starts_with('.') && !absl::StrContains(entry.name, "/.");
}

class S3Store final : public Store {
 public:
  S3Store(const AwsSettings& settings, std::string bucket, std::string prefix)
      : bucket_(settings, std::move(bucket)), server_(settings.s3_endpoint), prefix_(std::move(prefix)) {}

  std::string Location(std::string_view path) const override {
    return absl::StrCat(kS3Scheme, JoinPath(bucket_.name(), Key(path)));
  }
  fs::path folder() const override { return {}; }

  absl::StatusOr<std::vector<StoreEntry>> List(std::string_view folder) override { return ListShown(folder, false); }
  absl::StatusOr<std::vector<StoreEntry>> ListTree(std::string_view folder) override { return ListShown(folder, true); }

  absl::StatusOr<StoreEntry> Stat(std::string_view path) override {
    if (absl::Status spelt = CheckPath(path); !spelt.ok()) return spelt;
    const absl::StatusOr<HttpResponse> reply = bucket_.Send({.method = "HEAD", .key = Key(path)});
    if (!reply.ok()) return Failure(reply.status(), "read", path);
    StoreEntry entry{.name = std::string(path.substr(path.rfind('/') + 1)),
                     .modified_unix_ns = ParseUnixNanos("%a, %d %b %Y %H:%M:%S GMT", reply->Header("last-modified")),
                     .version = BareEtag(reply->Header("etag"))};
    // Some servers answer for a folder too.
    if (absl::StrContains(reply->Header("content-type"), "directory") ||
        !absl::SimpleAtoi(reply->Header("content-length"), &entry.bytes)) {
      return absl::NotFoundError(absl::StrCat(Location(path), " is not a file"));
    }
    return entry;
  }

  absl::StatusOr<std::string> Read(std::string_view path, uint64_t offset, uint64_t bytes) override {
    if (absl::Status spelt = CheckPath(path); !spelt.ok()) return spelt;
    if (bytes == 0 || offset >= INT64_MAX) {
      if (absl::Status found = Stat(path).status(); !found.ok()) return found;
      return "";
    }
    const std::string last = bytes < INT64_MAX - offset ? absl::StrCat(offset + bytes - 1) : "";
    absl::StatusOr<HttpResponse> reply =
        bucket_.Send({.key = Key(path),
                      .headers = {{"Range", absl::StrCat("bytes=", offset, "-", last)}},
                      .prepare = [](HttpRequest& http) { http.max_body_bytes = UINT64_MAX; }});
    if (absl::IsOutOfRange(reply.status())) return "";
    if (!reply.ok()) return Failure(reply.status(), "read", path);
    if (reply->status != 206) return reply->body.substr(std::min<uint64_t>(offset, reply->body.size()), bytes);
    return std::move(reply->body);
  }

  absl::Status Create(std::string_view path, std::string_view content) override { return Put(path, content, false); }
  absl::Status Replace(std::string_view path, std::string_view content) override { return Put(path, content, true); }
  absl::Status Upload(std::string_view path, const fs::path& file) override { return Copy(path, file, false); }
  absl::Status UploadOver(std::string_view path, const fs::path& file) override { return Copy(path, file, true); }

  absl::Status Delete(std::string_view path) override {
    if (absl::Status spelt = CheckPath(path); !spelt.ok()) return spelt;
    return Remove(path);
  }

  absl::Status DeleteTree(std::string_view folder) override {
    if (absl::Status spelt = CheckPath(folder); !spelt.ok()) return spelt;
    absl::StatusOr<std::vector<StoreEntry>> files = ListKeys(folder, /*deep=*/true);
    if (!files.ok()) return files.status();
    // A server might take such a key for a path, and remove something else.
    std::erase_if(*files, [](const StoreEntry& file) { return !CheckFolder(absl::StripSuffix(file.name, "/")).ok(); });
    return InParallel(files->size(), [&](size_t i) { return Remove(absl::StrCat(folder, "/", (*files)[i].name)); });
  }

  absl::StatusOr<fs::path> Fetch(std::string_view path) override {
    if (absl::Status spelt = CheckPath(path); !spelt.ok()) return spelt;
    const std::string folder = fs::path(path).parent_path();
    const absl::StatusOr<StoreEntry> file = Stat(path);
    if (!file.ok()) return file.status();
    const absl::StatusOr<fs::path> copy = Download(folder, {*file});
    if (!copy.ok()) return copy.status();
    return *copy / file->name;
  }

  absl::StatusOr<fs::path> FetchSome(std::string_view folder, const NameFilter& wanted) override {
    const absl::StatusOr<std::vector<StoreEntry>> entries = List(folder);
    if (!entries.ok()) return entries.status();
    std::vector<StoreEntry> files = *entries;
    std::erase_if(files, [&](const StoreEntry& entry) { return entry.is_folder || !wanted(entry.name); });
    absl::StatusOr<fs::path> copy = Download(folder, std::move(files));
    if (copy.ok()) Cache::KeepOnly(*copy, *entries);
    return copy;
  }

 private:
  std::string Key(std::string_view path) const { return JoinPath(prefix_, path); }

  absl::Status Failure(const absl::Status& status, std::string_view action, std::string_view path) const {
    if (status.ok()) return status;
    return {status.code(), absl::StrCat("cannot ", action, " ", Location(path), ": ", status.message())};
  }

  absl::Status Put(std::string_view path, std::string_view content, bool replace) {
    if (absl::Status spelt = CheckPath(path); !spelt.ok()) return spelt;
    return Failure(PutText(bucket_, Key(path), content, replace), "write", path);
  }

  absl::Status Copy(std::string_view path, const fs::path& source, bool replace) {
    if (absl::Status spelt = CheckPath(path); !spelt.ok()) return spelt;
    const OpenFile file(source);
    if (!file.status().ok()) return file.status();
    return Failure(PutFile(bucket_, Key(path), file, replace), "write", path);
  }

  absl::Status Remove(std::string_view path) {
    const absl::Status status = bucket_.Send({.method = "DELETE", .key = Key(path)}).status();
    return absl::IsNotFound(status) ? absl::OkStatus() : Failure(status, "remove", path);
  }

  absl::StatusOr<std::vector<StoreEntry>> ListKeys(std::string_view folder, bool deep) {
    const std::string prefix = Key(folder).empty() ? "" : Key(folder) + "/";
    std::vector<StoreEntry> entries;
    for (std::string token;;) {
      const absl::StatusOr<HttpResponse> page =
          bucket_.Send({.query = absl::StrCat(token.empty() ? "" : "continuation-token=" + UrlEscape(token) + "&",
                                              deep ? "" : "delimiter=%2F&", "list-type=2&prefix=", UrlEscape(prefix))});
      if (!page.ok()) return Failure(page.status(), "list", folder);
      if (XmlElements(page->body, "ListBucketResult").empty()) {
        return Failure(absl::DataLossError("the reply is not S3's. Check AWS_ENDPOINT_URL"), "list", folder);
      }
      for (const std::string_view object : XmlElements(page->body, "Contents")) {
        StoreEntry& file = entries.emplace_back(
            StoreEntry{.name = std::string(absl::StripPrefix(XmlText(object, "Key"), prefix)),
                       .modified_unix_ns = ParseUnixNanos(absl::RFC3339_full, XmlText(object, "LastModified")),
                       .version = BareEtag(XmlText(object, "ETag"))});
        if (!absl::SimpleAtoi(XmlText(object, "Size"), &file.bytes)) {
          return Failure(absl::DataLossError("the server gave a file no size"), "list", folder);
        }
      }
      for (const std::string_view inner : XmlElements(page->body, "CommonPrefixes")) {
        entries.push_back(
            {std::string(absl::StripSuffix(absl::StripPrefix(XmlText(inner, "Prefix"), prefix), "/")), true});
      }
      if (XmlText(page->body, "IsTruncated") != "true") return entries;
      const std::string last = std::exchange(token, XmlText(page->body, "NextContinuationToken"));
      if (token.empty() || token == last) {
        return Failure(absl::DataLossError("the server cut the list short, and named no next page"), "list", folder);
      }
    }
  }

  absl::StatusOr<std::vector<StoreEntry>> ListShown(std::string_view folder, bool deep) {
    if (absl::Status spelt = CheckFolder(folder); !spelt.ok()) return spelt;
    absl::StatusOr<std::vector<StoreEntry>> entries = ListKeys(folder, deep);
    if (!entries.ok()) return entries;
    std::erase_if(*entries, [&](const StoreEntry& entry) {
      return !IsShown(entry) || (!deep && absl::StrContains(entry.name, '/'));
    });
    std::ranges::sort(*entries, {}, &StoreEntry::name);
    return entries;
  }

  // Returns the folder of the copies.
  absl::StatusOr<fs::path> Download(std::string_view folder, std::vector<StoreEntry> files) {
    const absl::StatusOr<Cache> cache = Cache::Open();
    if (!cache.ok()) return cache.status();
    const auto use = [&] { return cache->Use(server_, JoinPath(bucket_.name(), Key(folder))); };
    absl::StatusOr<fs::path> copy = use();
    if (!copy.ok()) return copy;
    std::erase_if(files, [&](const StoreEntry& file) { return Cache::Holds(*copy, file); });
    if (files.empty()) return copy;
    uint64_t bytes = 0;
    for (const StoreEntry& file : files) bytes += file.bytes;
    cache->MakeRoom(bytes);
    const absl::Status status = InParallel(files.size(), [&](size_t i) {
      const std::string path = JoinPath(folder, files[i].name);
      const auto download = [&](trace::DraftFile& draft) { return Failure(Get(path, files[i], draft), "read", path); };
      return Cache::Add(*copy, files[i], download);
    });
    return status.ok() ? use() : status;
  }

  // A download that is cut goes on from where it was, in the same version of the file.
  absl::Status Get(std::string_view path, const StoreEntry& file, trace::DraftFile& draft) {
    uint64_t done = 0;
    const auto prepare = [&](HttpRequest& http) {
      if (!file.version.empty()) http.headers.emplace_back("If-Match", absl::StrCat("\"", file.version, "\""));
      if (done > 0) http.headers.emplace_back("Range", absl::StrCat("bytes=", done, "-"));
      http.sink = [&](std::string_view bytes) {
        done += bytes.size();
        return done <= file.bytes ? draft.Append(bytes) : absl::DataLossError("the server sent more than the file");
      };
    };
    absl::Status status = file.bytes == 0
                              ? absl::OkStatus()
                              : bucket_.Send({.key = Key(path), .prepare = prepare, .progress = &done}).status();
    if (absl::IsAlreadyExists(status)) return absl::AbortedError("it was replaced while it was read. Try again");
    if (status.ok() && done != file.bytes) return absl::DataLossError("the server sent less than the file");
    return status;
  }

  Bucket bucket_;
  const std::string server_;
  const std::string prefix_;
};

}  // namespace

absl::StatusOr<std::shared_ptr<Store>> MakeS3Store(std::string_view location) {
  const std::string_view bucket = location.substr(0, location.find('/'));
  const auto fits_name = [](char c) { return absl::ascii_isalnum(c) || c == '-' || c == '.' || c == '_'; };
  if (bucket.empty() || !absl::ascii_isalnum(bucket.front()) || !std::ranges::all_of(bucket, fits_name)) {
    return absl::InvalidArgumentError(
        "write s3://BUCKET/PREFIX, where a bucket's name has letters, digits, dots and hyphens. A server's address "
        "goes in AWS_ENDPOINT_URL");
  }
  const std::string prefix = absl::StrJoin(absl::StrSplit(location.substr(bucket.size()), '/', absl::SkipEmpty()), "/");
  if (!CheckFolder(prefix).ok()) return absl::InvalidArgumentError("a prefix in S3 cannot have a folder '.' or '..'");
  const absl::StatusOr<AwsSettings> settings = AwsSettings::Read();
  if (!settings.ok()) return settings.status();
  return std::make_shared<S3Store>(*settings, std::string(bucket), prefix);
}

}  // namespace fleetprof::client
