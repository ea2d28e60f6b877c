// Descriptors in a process whose application believes that it owns them all.
#ifndef FLEETPROF_AGENT_LOADER_DESCRIPTORS_H_
#define FLEETPROF_AGENT_LOADER_DESCRIPTORS_H_

#include <sys/types.h>

#include <vector>

namespace fleetprof::loader {

// A descriptor that the application may close, and whose number it may then reuse. It has no destructor.
class Descriptor {
 public:
  Descriptor() = default;

  // Takes `fd`, which may be -1, and moves it above the numbers that programs and scripts pick by hand.
  static Descriptor Adopt(int fd);

  // Takes note of `fd` where it is.
  static Descriptor Watch(int fd);

  int fd() const { return fd_; }
  explicit operator bool() const { return fd_ >= 0; }

  // Whether it was open, and its number now means nothing or another file.
  bool IsLost() const;

  // Closes it unless it is lost.
  void Close();

 private:
  int fd_ = -1;
  dev_t device_ = 0;
  ino_t inode_ = 0;
};

// Gives the calling thread, and the threads that it starts, a table of descriptors of their own. It holds `kept` and,
// as the standard three, /dev/null. The application can then neither close gRPC's descriptors nor hand them to a
// child. Returns false, having changed nothing, if the kernel or a sandbox forbids it.
bool TakePrivateDescriptors(std::vector<int> kept);

}  // namespace fleetprof::loader

#endif  // FLEETPROF_AGENT_LOADER_DESCRIPTORS_H_
