#include "client/store/open_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <string>

#include "absl/strings/str_cat.h"

namespace fleetprof::client {

OpenFile::OpenFile(std::filesystem::path path)
    : path_(std::move(path)), fd_(open(path_.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC)) {
  struct stat file{};
  if (fd_ < 0 || fstat(fd_, &file) != 0) {
    status_ = Failure(errno == ENOTDIR ? ENOENT : errno);
  } else if (!S_ISREG(file.st_mode)) {
    status_ = absl::NotFoundError(absl::StrCat(path_.native(), " is not a file"));
  }
  size_ = static_cast<uint64_t>(file.st_size);
}

OpenFile::~OpenFile() {
  if (fd_ >= 0) close(fd_);
}

absl::Status OpenFile::Failure(int error) const {
  return absl::ErrnoToStatus(error, absl::StrCat("cannot read ", path_.native()));
}

absl::Status OpenFile::Fill(uint64_t offset, std::span<char> buffer) const {
  while (status_.ok() && !buffer.empty()) {
    const ssize_t got = TEMP_FAILURE_RETRY(pread(fd_, buffer.data(), buffer.size(), static_cast<off_t>(offset)));
    if (got < 0) return Failure(errno);
    if (got == 0) return absl::DataLossError(absl::StrCat(path_.native(), " shrank while it was read"));
    buffer = buffer.subspan(static_cast<size_t>(got));
    offset += static_cast<uint64_t>(got);
  }
  return status_;
}

absl::Status OpenFile::ForEachBlock(uint64_t offset, uint64_t bytes,
                                    absl::FunctionRef<absl::Status(std::string_view)> take) const {
  constexpr uint64_t kBlockBytes = 256 << 10;
  absl::Status status = status_;
  std::string block;
  for (uint64_t done = 0; status.ok() && done < bytes; done += block.size()) {
    block.resize(std::min(kBlockBytes, bytes - done));
    status = Fill(offset + done, block);
    if (status.ok()) status = take(block);
  }
  return status;
}

}  // namespace fleetprof::client
