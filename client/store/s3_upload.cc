#include "client/store/s3_upload.h"

#include <algorithm>
#include <random>
#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "client/store/xml.h"
#include "local/openssl.h"

namespace fleetprof::client {
namespace {

constexpr uint64_t kPartBytes = uint64_t{16} << 20;
constexpr uint64_t kMostParts = 10'000;

// A reply can be lost after the server has acted. The next attempt then finds the key taken, and this tells by whom.
constexpr const char* kWriterHeader = "x-amz-meta-fleetprof-writer";

// Not every server checks a body against the SHA-256 that is signed.
HttpHeaders::value_type Md5Header(local::Hash& md5) { return {"Content-MD5", absl::Base64Escape(md5.Finish())}; }

// One write of one key.
class Upload {
 public:
  Upload(Bucket& bucket, const std::string& key, bool replace) : bucket_(bucket), key_(key), replace_(replace) {
    std::random_device random;
    writer_ = absl::StrFormat("%08x%08x%08x", random(), random(), random());
  }

  absl::Status Text(std::string_view content) {
    local::Hash md5("MD5");
    md5.Add(content);
    return Publish(
               {.method = "PUT", .key = key_, .headers = {Md5Header(md5), {kWriterHeader, writer_}}, .body = content})
        .status();
  }

  absl::Status File(const OpenFile& file) {
    if (file.size() > kPartBytes) return InParts(file);
    absl::StatusOr<S3Request> request = PutRange(file, 0, file.size());
    if (!request.ok()) return request.status();
    request->headers.emplace_back(kWriterHeader, writer_);
    return Publish(*std::move(request)).status();
  }

 private:
  absl::StatusOr<HttpResponse> Head() { return bucket_.Send({.method = "HEAD", .key = key_}); }

  // Spares a needless upload, and is the only guard on a server that ignores conditions. Those who may write but not
  // read are refused an answer, and go on.
  absl::Status CheckFree() {
    if (replace_) return absl::OkStatus();
    const absl::Status found = Head().status();
    if (found.ok()) return absl::AlreadyExistsError("it exists");
    return absl::IsUnavailable(found) ? found : absl::OkStatus();
  }

  // Sends the request that makes the object appear.
  absl::StatusOr<HttpResponse> Publish(S3Request request) {
    if (absl::Status free = CheckFree(); !free.ok()) return free;
    if (!replace_) request.headers.emplace_back("If-None-Match", "*");
    absl::StatusOr<HttpResponse> response = bucket_.Send(request);
    if (!replace_ && absl::IsUnimplemented(response.status())) {
      request.headers.pop_back();
      response = bucket_.Send(request);
    }
    if (absl::IsAlreadyExists(response.status()) || absl::IsAborted(response.status())) {
      absl::StatusOr<HttpResponse> found = Head();
      if (found.ok() && found->Header(kWriterHeader) == writer_) return found;
    }
    return response;
  }

  // The range is read twice, for its hashes and as it is sent, so that many uploads at once take little memory.
  absl::StatusOr<S3Request> PutRange(const OpenFile& file, uint64_t offset, uint64_t bytes) const {
    local::Hash sha256("SHA256");
    local::Hash md5("MD5");
    absl::Status read = file.ForEachBlock(offset, bytes, [&](std::string_view block) {
      sha256.Add(block);
      md5.Add(block);
      return absl::OkStatus();
    });
    if (!read.ok()) return read;
    const auto prepare = [&file, offset, bytes](HttpRequest& http) {
      http.source_bytes = bytes;
      http.source = [&file, at = offset,
                     end = offset + bytes](std::span<char> buffer) mutable -> absl::StatusOr<size_t> {
        buffer = buffer.first(std::min<uint64_t>(buffer.size(), end - at));
        if (absl::Status filled = file.Fill(at, buffer); !filled.ok()) return filled;
        at += buffer.size();
        return buffer.size();
      };
    };
    return S3Request{.method = "PUT",
                     .key = key_,
                     .headers = {Md5Header(md5)},
                     .prepare = prepare,
                     .body_sha256 = absl::BytesToHexString(sha256.Finish())};
  }

  absl::Status InParts(const OpenFile& file) {
    if (absl::Status free = CheckFree(); !free.ok()) return free;
    const absl::StatusOr<HttpResponse> begun =
        bucket_.Send({.method = "POST", .key = key_, .query = "uploads=", .headers = {{kWriterHeader, writer_}}});
    if (!begun.ok()) return begun.status();
    const std::string id = XmlText(begun->body, "UploadId");
    if (id.empty()) return absl::DataLossError("the server began an upload, and gave it no id");
    const std::string upload = "uploadId=" + UrlEscape(id);

    const uint64_t part_bytes = std::max(kPartBytes, (file.size() / kMostParts) + 1);
    std::vector<std::string> parts((file.size() + part_bytes - 1) / part_bytes);
    absl::Status status = InParallel(parts.size(), [&](size_t index) {
      const uint64_t offset = index * part_bytes;
      absl::StatusOr<S3Request> request = PutRange(file, offset, std::min(part_bytes, file.size() - offset));
      if (!request.ok()) return request.status();
      request->query = absl::StrCat("partNumber=", index + 1, "&", upload);
      const absl::StatusOr<HttpResponse> sent = bucket_.Send(*request);
      if (!sent.ok()) return sent.status();
      parts[index] = absl::StrCat("<Part><PartNumber>", index + 1, "</PartNumber><ETag>",
                                  XmlEscape(sent->Header("etag")), "</ETag></Part>");
      return absl::OkStatus();
    });
    if (status.ok()) status = Complete(upload, parts);
    // The bucket's owner would pay for the parts, and never see them.
    if (!status.ok()) bucket_.Send({.method = "DELETE", .key = key_, .query = upload}).IgnoreError();
    return status;
  }

  absl::Status Complete(const std::string& upload, const std::vector<std::string>& parts) {
    const std::string list =
        absl::StrCat("<CompleteMultipartUpload>", absl::StrJoin(parts, ""), "</CompleteMultipartUpload>");
    const absl::StatusOr<HttpResponse> reply = Publish({.method = "POST",
                                                        .key = key_,
                                                        .query = upload,
                                                        .headers = {{"Content-Type", "application/xml"}},
                                                        .body = list});
    if (!reply.ok()) return reply.status();
    if (!XmlElements(reply->body, "CompleteMultipartUploadResult").empty()) return absl::OkStatus();
    // A status of 200 alone promises nothing here.
    const absl::StatusOr<HttpResponse> found = Head();
    if (found.ok() && found->Header(kWriterHeader) == writer_) return absl::OkStatus();
    return absl::DataLossError("the server did not confirm the upload");
  }

  Bucket& bucket_;
  const std::string& key_;
  const bool replace_;
  std::string writer_;
};

}  // namespace

absl::Status PutText(Bucket& bucket, const std::string& key, std::string_view content, bool replace) {
  return Upload(bucket, key, replace).Text(content);
}

absl::Status PutFile(Bucket& bucket, const std::string& key, const OpenFile& file, bool replace) {
  return Upload(bucket, key, replace).File(file);
}

}  // namespace fleetprof::client
