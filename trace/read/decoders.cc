#include "trace/read/decoders.h"

#include <zlib.h>
#include <zstd.h>

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"

namespace fleetprof::trace {
namespace {

constexpr size_t kBlockBytes = size_t{64} << 10;

size_t MoveBytes(std::string_view& from, std::span<char> to) {
  const size_t size = from.copy(to.data(), to.size());
  from.remove_prefix(size);
  return size;
}

class Prepended : public ByteSource {
 public:
  Prepended(std::string head, std::unique_ptr<ByteSource> rest) : head_(std::move(head)), rest_(std::move(rest)) {}
  absl::StatusOr<size_t> Read(std::span<char> out) override {
    if (left_.empty()) return rest_->Read(out);
    return MoveBytes(left_, out);
  }
  bool cut_short() const override { return rest_->cut_short(); }

 private:
  std::string head_;
  std::string_view left_ = head_;
  std::unique_ptr<ByteSource> rest_;
};

class Decoder : public ByteSource {
 public:
  explicit Decoder(std::unique_ptr<ByteSource> inner) : inner_(std::move(inner)) {}

  absl::StatusOr<size_t> Read(std::span<char> out) final {
    while (true) {
      absl::StatusOr<size_t> size = Decode(pending_, out);
      if (!size.ok() || *size > 0) return size;
      if (!pending_.empty()) continue;
      absl::StatusOr<size_t> read = inner_->Read(block_);
      if (!read.ok() || *read == 0) return read;
      pending_ = {block_.data(), *read};
    }
  }
  bool cut_short() const final { return in_the_middle_ || inner_->cut_short(); }

 protected:
  // Takes some of `in`, or writes some of `out`, unless `in` is empty.
  virtual absl::StatusOr<size_t> Decode(std::string_view& in, std::span<char> out) = 0;

  bool in_the_middle_ = false;

 private:
  std::unique_ptr<ByteSource> inner_;
  std::string block_ = std::string(kBlockBytes, 0);
  std::string_view pending_;
};

class Gzip : public Decoder {
 public:
  explicit Gzip(std::unique_ptr<ByteSource> inner) : Decoder(std::move(inner)) {
    if (inflateInit2(&stream_, MAX_WBITS + 16) != Z_OK) throw std::bad_alloc();
  }
  ~Gzip() override { inflateEnd(&stream_); }

 private:
  absl::StatusOr<size_t> Decode(std::string_view& in, std::span<char> out) override {
    if (!in_the_middle_) {
      // Members may follow one another, and zeros may pad them.
      in.remove_prefix(std::min(in.size(), in.find_first_not_of('\0')));
      if (in.empty()) return 0;
      inflateReset(&stream_);
    }
    stream_.next_in = reinterpret_cast<Bytef*>(const_cast<char*>(in.data()));
    stream_.avail_in = static_cast<uInt>(in.size());
    stream_.next_out = reinterpret_cast<Bytef*>(out.data());
    stream_.avail_out = static_cast<uInt>(out.size());
    const int result = inflate(&stream_, Z_NO_FLUSH);
    if (result != Z_OK && result != Z_STREAM_END && result != Z_BUF_ERROR) {
      return absl::DataLossError(absl::StrCat("the gzip data is damaged: ", absl::NullSafeStringView(stream_.msg)));
    }
    in_the_middle_ = result != Z_STREAM_END;
    in.remove_prefix(in.size() - stream_.avail_in);
    return out.size() - stream_.avail_out;
  }

  z_stream stream_{};
};

class Zstd : public Decoder {
 public:
  explicit Zstd(std::unique_ptr<ByteSource> inner) : Decoder(std::move(inner)) {
    if (context_ == nullptr) throw std::bad_alloc();
    ZSTD_DCtx_setParameter(context_, ZSTD_d_windowLogMax, 31);  // Admits `zstd --long=31`.
  }
  ~Zstd() override { ZSTD_freeDCtx(context_); }

 private:
  absl::StatusOr<size_t> Decode(std::string_view& in, std::span<char> out) override {
    if (in.empty() && !in_the_middle_) return 0;
    ZSTD_inBuffer from = {in.data(), in.size(), 0};
    ZSTD_outBuffer to = {out.data(), out.size(), 0};
    const size_t result = ZSTD_decompressStream(context_, &to, &from);
    if (ZSTD_isError(result) != 0) {
      return absl::DataLossError(absl::StrCat("the zstd data is damaged: ", ZSTD_getErrorName(result)));
    }
    in_the_middle_ = result != 0;
    in.remove_prefix(from.pos);
    return to.pos;
  }

  ZSTD_DCtx* context_ = ZSTD_createDCtx();
};

// What PowerShell's redirection and Notepad's "Unicode" write.
template <bool kBigEndian>
class Utf16 : public Decoder {
 public:
  using Decoder::Decoder;

 private:
  absl::StatusOr<size_t> Decode(std::string_view& in, std::span<char> out) override {
    if (left_.empty()) {
      text_.clear();
      for (const char byte : std::exchange(in, {})) Add(static_cast<unsigned char>(byte));
      left_ = text_;
    }
    return MoveBytes(left_, out);
  }

  void Add(unsigned char byte) {
    in_the_middle_ = !in_the_middle_;
    if (in_the_middle_) {
      first_ = byte;
      return;
    }
    const char32_t unit = kBigEndian ? first_ << 8 | byte : byte << 8 | first_;
    const char32_t high = std::exchange(high_, (unit & 0xFC00) == 0xD800 ? unit : 0);
    if (high != 0 && (unit & 0xFC00) == 0xDC00) {
      return AppendCodePoint(text_, 0x10000 + ((high & 0x3FF) << 10 | (unit & 0x3FF)));
    }
    if (high != 0) AppendCodePoint(text_, high);
    if (high_ == 0) AppendCodePoint(text_, unit);
  }

  unsigned char first_ = 0;
  char32_t high_ = 0;
  std::string text_;
  std::string_view left_;
};

template <typename T>
std::unique_ptr<ByteSource> Make(std::unique_ptr<ByteSource> inner) {
  return std::make_unique<T>(std::move(inner));
}

}  // namespace

std::unique_ptr<ByteSource> Prepend(std::string head, std::unique_ptr<ByteSource> rest) {
  return std::make_unique<Prepended>(std::move(head), std::move(rest));
}

DecoderFactory DecoderFor(std::string_view head) {
  if (head.starts_with("\x1F\x8B")) return Make<Gzip>;
  // pzstd begins with a frame that is to be skipped.
  if (head.starts_with("\x28\xB5\x2F\xFD") || head.starts_with("\x50\x2A\x4D\x18")) return Make<Zstd>;
  if (head.starts_with("\xFF\xFE")) return Make<Utf16<false>>;
  if (head.starts_with("\xFE\xFF")) return Make<Utf16<true>>;
  return nullptr;
}

void AppendCodePoint(std::string& out, char32_t code) {
  if ((code & ~0x7FFU) == 0xD800) code = 0xFFFD;  // Half a pair.
  const int more = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
  out += static_cast<char>(more == 0 ? code : (0xFF80U >> more) | code >> 6 * more);
  for (int i = more - 1; i >= 0; --i) out += static_cast<char>(0x80 | (code >> 6 * i & 0x3F));
}

}  // namespace fleetprof::trace
