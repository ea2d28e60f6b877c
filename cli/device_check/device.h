// A real device, used through its driver alone. Any failure ends the program with a message.
#ifndef FLEETPROF_CLI_DEVICE_CHECK_DEVICE_H_
#define FLEETPROF_CLI_DEVICE_CHECK_DEVICE_H_

#include <cstdint>
#include <memory>
#include <string>

namespace fleetprof::cli {

class Device {
 public:
  virtual ~Device() = default;

  virtual void Clear() = 0;
  virtual void Upload(uint32_t number) = 0;
  virtual void Launch() = 0;

  // As known_work.h has it.
  virtual void LaunchGraphs() = 0;

  // Waits for all that came before.
  virtual uint32_t Download() = 0;
};

std::unique_ptr<Device> OpenCuda();
std::unique_ptr<Device> OpenXpu();

[[noreturn]] void Fail(const std::string& cause);

void* OpenLibrary(const char* file);
void* Require(void* library, const char* symbol);

// The function of that name, after macros have chosen its version.
#define FLEETPROF_SPELT(name) #name
#define FLEETPROF_FIND(library, name) reinterpret_cast<decltype(&(name))>(Require(library, FLEETPROF_SPELT(name)))

}  // namespace fleetprof::cli

#endif  // FLEETPROF_CLI_DEVICE_CHECK_DEVICE_H_
