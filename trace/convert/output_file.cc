#include "trace/convert/output_file.h"

#include <unistd.h>
#include <zlib.h>
#include <zstd.h>

#include <cerrno>
#include <cstdio>
#include <new>
#include <random>

#include "absl/strings/str_cat.h"

namespace fleetprof::trace {

class OutputFile::Compressor {
 public:
  explicit Compressor(Compression compression)
      : zstd_(compression == Compression::kZstd ? ZSTD_createCCtx() : nullptr) {
    // Traces repeat themselves, so a low level gets nearly all there is.
    constexpr int kGzipLevel = 3;
    const bool ready = compression == Compression::kZstd ? zstd_ != nullptr
                                                         : deflateInit2(&gzip_, kGzipLevel, Z_DEFLATED, MAX_WBITS + 16,
                                                                        8, Z_DEFAULT_STRATEGY) == Z_OK;
    if (!ready) throw std::bad_alloc();
    if (zstd_ != nullptr) ZSTD_CCtx_setParameter(zstd_, ZSTD_c_checksumFlag, 1);
  }
  Compressor(const Compressor&) = delete;
  Compressor& operator=(const Compressor&) = delete;
  ~Compressor() { zstd_ != nullptr ? void(ZSTD_freeCCtx(zstd_)) : void(deflateEnd(&gzip_)); }

  absl::Status Write(std::string& bytes, bool last, DraftFile& file) {
    ZSTD_inBuffer in = {bytes.data(), bytes.size(), 0};
    gzip_.next_in = reinterpret_cast<Bytef*>(bytes.data());
    gzip_.avail_in = static_cast<uInt>(bytes.size());
    for (bool more = true; more;) {
      ZSTD_outBuffer out = {block_.data(), block_.size(), 0};
      if (zstd_ != nullptr) {
        const size_t left = ZSTD_compressStream2(zstd_, &out, &in, last ? ZSTD_e_end : ZSTD_e_continue);
        if (ZSTD_isError(left) != 0) return absl::InternalError(absl::StrCat("zstd failed: ", ZSTD_getErrorName(left)));
        more = last ? left != 0 : in.pos < in.size;
      } else {
        gzip_.next_out = reinterpret_cast<Bytef*>(block_.data());
        gzip_.avail_out = static_cast<uInt>(block_.size());
        deflate(&gzip_, last ? Z_FINISH : Z_NO_FLUSH);
        out.pos = block_.size() - gzip_.avail_out;
        more = gzip_.avail_out == 0;
      }
      if (absl::Status written = file.Append({block_.data(), out.pos}); !written.ok()) return written;
    }
    return absl::OkStatus();
  }

 private:
  ZSTD_CCtx* zstd_;
  z_stream gzip_{};
  std::string block_ = std::string(size_t{256} << 10, 0);
};

OutputFile::OutputFile() = default;
OutputFile::~OutputFile() = default;

absl::Status OutputFile::Open(const std::filesystem::path& path, Compression compression) {
  path_ = path;
  if (compression != Compression::kNone) compressor_ = std::make_unique<Compressor>(compression);
  return status_ = draft_.Open(path);
}

bool OutputFile::Write(bool last) {
  if (status_.ok()) status_ = compressor_ ? compressor_->Write(buffer_, last, draft_) : draft_.Append(buffer_);
  buffer_.clear();
  return status_.ok();
}

absl::Status OutputFile::Commit(bool replace) {
  const std::filesystem::path staged = StagingPath(path_);
  if (Write(/*last=*/true)) status_ = draft_.Sync();
  if (status_.ok()) status_ = draft_.Publish(staged);
  if (!status_.ok()) return status_;
  draft_.Keep();
  return MoveIntoPlace(staged, path_, replace);
}

std::filesystem::path StagingPath(const std::filesystem::path& path) {
  return path.parent_path() / absl::StrCat(".fleetprof-", getpid(), "-", std::random_device()());
}

absl::Status MoveIntoPlace(const std::filesystem::path& staged, const std::filesystem::path& path, bool replace) {
  const int error = !replace ? RenameWithoutReplacing(staged.c_str(), path.c_str())
                    : std::rename(staged.c_str(), path.c_str()) == 0 ? 0
                                                                     : errno;
  if (error == 0) return absl::OkStatus();
  unlink(staged.c_str());
  return absl::ErrnoToStatus(error, absl::StrCat("cannot write ", path.native()));
}

}  // namespace fleetprof::trace
