#include "trace/index/mapped_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

namespace fleetprof::trace::lod {

absl::StatusOr<std::shared_ptr<const std::string_view>> MapFile(const std::filesystem::path& path) {
  const int fd = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  struct stat about{};
  const bool opened = fd >= 0 && fstat(fd, &about) == 0;
  const auto size = static_cast<size_t>(about.st_size);
  // An empty file, which a power cut may leave, cannot be mapped.
  void* address = !opened ? MAP_FAILED : size == 0 ? nullptr : mmap(nullptr, size, PROT_READ, MAP_SHARED, fd, 0);
  const int error = errno;
  if (fd >= 0) close(fd);
  if (address == MAP_FAILED) return absl::ErrnoToStatus(error, "cannot read " + path.native());
  if (size == 0) return std::make_shared<const std::string_view>();
  return std::shared_ptr<const std::string_view>(new std::string_view(static_cast<const char*>(address), size),
                                                 [address](const std::string_view* bytes) {
                                                   munmap(address, bytes->size());
                                                   delete bytes;
                                                 });
}

}  // namespace fleetprof::trace::lod
