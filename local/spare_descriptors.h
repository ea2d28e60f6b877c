// gRPC aborts its process if it cannot open the few descriptors that it starts with. So whoever starts it asks first.
#ifndef FLEETPROF_LOCAL_SPARE_DESCRIPTORS_H_
#define FLEETPROF_LOCAL_SPARE_DESCRIPTORS_H_

#include <fcntl.h>
#include <unistd.h>

#include <array>

namespace fleetprof::local {

inline constexpr char kTooFewDescriptors[] = "it cannot open 16 more files. Raise its `ulimit -n`";

inline bool HasSpareDescriptors() {
  std::array<int, 16> taken{};
  for (int& fd : taken) fd = open("/", O_PATH | O_CLOEXEC);
  bool has_all = true;
  for (const int fd : taken) has_all &= fd >= 0 && close(fd) == 0;
  return has_all;
}

}  // namespace fleetprof::local

#endif  // FLEETPROF_LOCAL_SPARE_DESCRIPTORS_H_
