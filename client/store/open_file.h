// Reads a local file at any offset, from any thread. Errors name the file and the cause.
#ifndef FLEETPROF_CLIENT_STORE_OPEN_FILE_H_
#define FLEETPROF_CLIENT_STORE_OPEN_FILE_H_

#include <cstdint>
#include <filesystem>
#include <span>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"

namespace fleetprof::client {

class OpenFile {
 public:
  explicit OpenFile(std::filesystem::path path);
  OpenFile(const OpenFile&) = delete;
  OpenFile& operator=(const OpenFile&) = delete;
  ~OpenFile();

  // NOT_FOUND unless it is a regular file.
  const absl::Status& status() const { return status_; }
  uint64_t size() const { return size_; }

  // It is an error if the file ends too soon.
  absl::Status Fill(uint64_t offset, std::span<char> buffer) const;
  absl::Status ForEachBlock(uint64_t offset, uint64_t bytes,
                            absl::FunctionRef<absl::Status(std::string_view)> take) const;

 private:
  absl::Status Failure(int error) const;

  std::filesystem::path path_;
  int fd_;
  uint64_t size_ = 0;
  absl::Status status_;
};

}  // namespace fleetprof::client

#endif  // FLEETPROF_CLIENT_STORE_OPEN_FILE_H_
