#include "agent/loader/libraries.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <string_view>
#include <vector>

#include "local/registry.h"

namespace fleetprof::loader {
namespace {

// Begins each private library's file name and soname. tools/bundle/privatize.py puts it there.
constexpr std::string_view kTag = "fprof000-";
constexpr size_t kTagDigits = 5;

local::Parsed<void*> Open(const std::string& path) {
  void* const handle = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  return {handle, handle != nullptr ? "" : dlerror()};
}

// Copies a library into `memory`, with its own name and those that it needs renumbered.
bool CopyRenumbered(const std::string& path, int memory, int copy) {
  const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (file < 0) return false;
  size_t size = 0;
  ssize_t sent = 0;
  while ((sent = sendfile(memory, file, nullptr, size_t{1} << 24)) > 0) size += static_cast<size_t>(sent);
  close(file);
  void* const image = sent == 0 ? mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, memory, 0) : MAP_FAILED;
  if (image == MAP_FAILED) return false;
  const std::string digits = std::to_string(1000 + copy).substr(1);
  char* const end = static_cast<char*>(image) + size;
  for (void* at = image; (at = memmem(at, end - static_cast<char*>(at), kTag.data(), kTag.size())) != nullptr;) {
    digits.copy(static_cast<char*>(at) + kTagDigits, digits.size());
  }
  munmap(image, size);
  return true;
}

local::Parsed<void*> OpenCopy(const std::string& folder, const std::string& file, int copy) {
  if (copy > 999) return {.error = "the process is too many forks deep"};
  const std::string order_path = folder + "/" + file + ".order";
  const std::string order = local::ReadSmallFile(order_path);
  local::Parsed<void*> last{.error = "cannot read " + order_path};
  // The loader knows a library by its path too, so no two may share one: all stay open until the end, and each copy
  // has another number of slashes.
  std::vector<int> memories;
  for (size_t at = 0, end = 0; (end = order.find('\n', at)) != std::string::npos; at = end + 1) {
    const std::string name = order.substr(at, end - at);
    const int memory = memories.emplace_back(memfd_create(name.c_str(), MFD_CLOEXEC));
    if (memory < 0 || !CopyRenumbered(folder + "/" + name, memory, copy)) {
      last = {.error = "cannot copy " + name + " for a forked process: " + std::strerror(errno)};
    } else {
      last = Open("/proc/thread-self/fd" + std::string(copy, '/') + std::to_string(memory));
    }
    if (!last) break;
  }
  for (const int memory : memories) close(memory);
  return last;
}

}  // namespace

std::string PrivateFolder() {
  Dl_info self{};
  if (dladdr(reinterpret_cast<void*>(&PrivateFolder), &self) == 0) return "";
  char* const real = realpath(self.dli_fname, nullptr);
  const std::string path = real != nullptr ? real : self.dli_fname;
  std::free(real);
  return path.substr(0, path.rfind('/') + 1) + "fleetprof";
}

local::Parsed<void*> LoadPrivate(const std::string& folder, const std::string& name, const char* entry, int copy) {
  const std::string file = std::string(kTag) + name;
  local::Parsed<void*> library = copy == 0 ? Open(folder + "/" + file) : OpenCopy(folder, file, copy);
  if (!library) return library;
  void* const address = dlsym(library.value, entry);
  return {address, address != nullptr ? "" : dlerror()};
}

}  // namespace fleetprof::loader
