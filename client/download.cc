#include "client/download.h"

#include <memory>
#include <optional>

#include "absl/strings/str_cat.h"
#include "client/retry.h"
#include "trace/checksum.h"
#include "zstd.h"

namespace fleetprof::client {
namespace {

// The protocol's limit, and so the most that a peer can make us allocate.
constexpr size_t kMaxPieceBytes = size_t{1} << 20;

bool MayPass(const absl::Status& status) {
  // gRPC gives the last three for a stream that was reset or removed.
  return absl::IsDataLoss(status) || absl::IsUnavailable(status) || absl::IsCancelled(status) ||
         absl::IsInternal(status) || absl::IsUnknown(status);
}

class PieceDecoder {
 public:
  // The piece's plain bytes, valid until the next call.
  absl::StatusOr<std::string_view> Decode(const Piece& piece) {
    std::string_view plain = piece.data;
    if (piece.compressed && !plain.empty()) {
      if (!context_) context_.reset(ZSTD_createDCtx());
      buffer_.resize(kMaxPieceBytes);
      const size_t size =
          ZSTD_decompressDCtx(context_.get(), buffer_.data(), buffer_.size(), plain.data(), plain.size());
      if (ZSTD_isError(size) != 0) {
        return absl::DataLossError(absl::StrCat("a piece does not decompress (", ZSTD_getErrorName(size), ")."));
      }
      plain = {buffer_.data(), size};
    }
    if (trace::Crc32c(plain) != piece.crc32c) {
      return absl::DataLossError("a piece fails its checksum.");
    }
    return plain;
  }

 private:
  std::unique_ptr<ZSTD_DCtx, size_t (*)(ZSTD_DCtx*)> context_{nullptr, ZSTD_freeDCtx};
  std::string buffer_;
};

class Downloader {
 public:
  Downloader(const AgentClient& agent, trace::TraceWriter& writer, const std::function<void(uint64_t)>& on_written,
             std::stop_token cancel)
      : agent_(agent),
        writer_(writer),
        on_written_(on_written),
        cancel_(std::move(cancel)),
        retry_(agent.channel().timeout()) {}

  absl::Status FetchAll(const std::string& session_id, const Encoding& encoding) {
    for (uint32_t part = 0; part < part_count_.value_or(1); ++part) {
      if (absl::Status begun = writer_.BeginPart(); !begun.ok()) return begun;
      if (absl::Status fetched = FetchPart(session_id, encoding, part); !fetched.ok()) return fetched;
    }
    return absl::OkStatus();
  }

 private:
  absl::Status FetchPart(const std::string& session_id, const Encoding& encoding, uint32_t part) {
    offset_ = 0;
    part_bytes_.reset();
    while (true) {
      absl::Status status = agent_.Collect(
          session_id, encoding, part, offset_, [this](const Piece& piece) { return Receive(piece); }, cancel_);
      if (!written_.ok()) return written_;
      if (part_bytes_ == offset_) return absl::OkStatus();
      if (status.ok()) status = absl::DataLossError("the stream ended early.");
      if (cancel_.stop_requested()) return absl::CancelledError("cancelled.");
      const std::optional<absl::Duration> pause = MayPass(status) ? retry_.Next(status) : std::nullopt;
      if (!pause) {
        const std::string whole = part_bytes_ ? absl::StrCat(" of ", *part_bytes_) : "";
        return {status.code(), absl::StrCat("the download failed at byte ", offset_, whole, ": ", status.message())};
      }
      absl::SleepFor(*pause);
    }
  }

  absl::Status Receive(const Piece& piece) {
    const absl::StatusOr<std::string_view> plain = decoder_.Decode(piece);
    if (!plain.ok()) return plain.status();
    if (piece.offset != offset_ || piece.part_count == 0 ||
        piece.part_count != part_count_.value_or(piece.part_count) ||
        piece.part_bytes != part_bytes_.value_or(piece.part_bytes) || offset_ + plain->size() > piece.part_bytes) {
      return absl::DataLossError("a piece does not fit those before it.");
    }
    part_count_ = piece.part_count;
    part_bytes_ = piece.part_bytes;
    if (plain->empty()) return absl::OkStatus();
    written_ = writer_.Append(*plain);
    if (!written_.ok()) return written_;
    offset_ += plain->size();
    retry_.NoteProgress();
    if (on_written_) on_written_(plain->size());
    return absl::OkStatus();
  }

  const AgentClient& agent_;
  trace::TraceWriter& writer_;
  const std::function<void(uint64_t)>& on_written_;
  const std::stop_token cancel_;
  Retry retry_;
  PieceDecoder decoder_;
  std::optional<uint32_t> part_count_;
  std::optional<uint64_t> part_bytes_;
  uint64_t offset_ = 0;
  absl::Status written_;  // Apart from the stream's status, because no retry mends a disk.
};

}  // namespace

absl::Status Download(const AgentClient& agent, const std::string& session_id, const Encoding& encoding,
                      trace::TraceWriter& writer, const std::function<void(uint64_t)>& on_written,
                      const std::stop_token& cancel) {
  return Downloader(agent, writer, on_written, cancel).FetchAll(session_id, encoding);
}

}  // namespace fleetprof::client
