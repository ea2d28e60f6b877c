#include "trace/read/input.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstring>

#include "trace/read/decoders.h"
#include "trace/read/limits.h"

namespace fleetprof::trace {
namespace {

constexpr size_t kReadBytes = size_t{256} << 10;
// Such as UTF-16 in gzip in gzip. The limit stops a file that unpacks to itself.
constexpr int kMaxLayers = 3;

class FileSource : public ByteSource {
 public:
  explicit FileSource(int fd) : fd_(fd) {}
  absl::StatusOr<size_t> Read(std::span<char> out) override {
    const ssize_t size = TEMP_FAILURE_RETRY(read(fd_, out.data(), out.size()));
    if (size < 0) return absl::ErrnoToStatus(errno, "reading failed");
    return static_cast<size_t>(size);
  }

 private:
  int fd_;
};

// Stops a decoder whose output is out of all proportion to what has been read of the file.
class Bounded : public ByteSource {
 public:
  Bounded(std::unique_ptr<ByteSource> decoder, int fd) : decoder_(std::move(decoder)), fd_(fd) {}

  absl::StatusOr<size_t> Read(std::span<char> out) override {
    absl::StatusOr<size_t> size = decoder_->Read(out);
    given_ += size.value_or(0);
    if (given_ <= kFreelyUnpackedBytes || given_ / kMaxExpansion <= static_cast<uint64_t>(lseek(fd_, 0, SEEK_CUR)))
      return size;
    return absl::ResourceExhaustedError(absl::StrCat("it unpacks to more than ", FormatCount(kMaxExpansion),
                                                     " times its size. If it is a trace, unpack it first"));
  }

  bool cut_short() const override { return decoder_->cut_short(); }

 private:
  std::unique_ptr<ByteSource> decoder_;
  int fd_;
  uint64_t given_ = 0;
};

absl::StatusOr<int> CopyToTemporaryFile(int pipe) {
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> copy(std::tmpfile(), std::fclose);
  const auto cannot_copy = [] { return absl::ErrnoToStatus(errno, "it is a pipe, and cannot be copied to /tmp"); };
  if (copy == nullptr) return cannot_copy();
  std::string block(kReadBytes, 0);
  for (FileSource source(pipe);;) {
    const absl::StatusOr<size_t> size = source.Read(block);
    if (!size.ok()) return size.status();
    if (*size == 0) break;
    if (std::fwrite(block.data(), 1, *size, copy.get()) != *size) return cannot_copy();
  }
  const int fd = std::fflush(copy.get()) == 0 ? fcntl(fileno(copy.get()), F_DUPFD_CLOEXEC, 0) : -1;
  if (fd < 0) return cannot_copy();
  return fd;
}

}  // namespace

absl::StatusOr<std::unique_ptr<Input>> Input::Open(const std::filesystem::path& path) {
  int fd = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (fd < 0) return absl::ErrnoToStatus(errno, "it does not open");
  struct stat about{};
  fstat(fd, &about);
  if (!S_ISREG(about.st_mode)) {
    const absl::StatusOr<int> copy = S_ISFIFO(about.st_mode)
                                         ? CopyToTemporaryFile(fd)
                                         : absl::FailedPreconditionError("it is neither a file nor a pipe");
    close(fd);
    if (!copy.ok()) return copy.status();
    fd = *copy;
    fstat(fd, &about);
  }
  return std::unique_ptr<Input>(new Input(fd, static_cast<uint64_t>(about.st_size)));
}

Input::Input(int fd, uint64_t file_size) : fd_(fd), file_size_(file_size) { Rewind(); }

Input::~Input() { close(fd_); }

void Input::Rewind() {
  lseek(fd_, 0, SEEK_SET);
  source_ = std::make_unique<FileSource>(fd_);
  status_ = absl::OkStatus();
  for (int layer = 0;; ++layer) {
    begin_ = end_ = buffer_offset_ = 0;
    ended_ = false;
    Fill(4);
    const DecoderFactory decoder = layer < kMaxLayers && status_.ok() ? DecoderFor(window()) : nullptr;
    if (decoder == nullptr) return;
    source_ = std::make_unique<Bounded>(decoder(Prepend(std::string(window()), std::move(source_))), fd_);
    decoded_ = true;
  }
}

bool Input::ReadMore(size_t size) {
  if (ended_) return false;
  std::memmove(buffer_.data(), buffer_.data() + begin_, end_ - begin_);
  buffer_offset_ += begin_;
  end_ -= std::exchange(begin_, 0);
  while (end_ < size && !ended_) {
    // Room comes with the data, since a damaged file may announce any size.
    if (buffer_.size() <= end_ + kReadBytes) buffer_.resize(end_ + kReadBytes + 1);
    const absl::StatusOr<size_t> read = source_->Read({buffer_.data() + end_, kReadBytes});
    status_ = read.status();
    end_ += read.value_or(0);
    ended_ = read.value_or(0) == 0;
  }
  buffer_[end_] = 0;
  return end_ >= size;
}

bool Input::Skip(uint64_t size) {
  if (!decoded_ && size > end_ - begin_) {
    const uint64_t left = file_size_ - std::min(file_size_, offset());
    buffer_offset_ = offset() + std::min(size, left);
    lseek(fd_, static_cast<off_t>(buffer_offset_), SEEK_SET);
    begin_ = end_ = 0;
    buffer_[0] = 0;
    return size <= left;
  }
  while (size > 0 && Fill(1)) {
    const size_t step = std::min<uint64_t>(size, end_ - begin_);
    Consume(step);
    size -= step;
  }
  return size == 0;
}

double Input::share_read() const {
  return file_size_ == 0
             ? 1
             : std::min(1.0, static_cast<double>(lseek(fd_, 0, SEEK_CUR)) / static_cast<double>(file_size_));
}

bool Input::cut_short() const { return ended_ && source_->cut_short(); }

}  // namespace fleetprof::trace
