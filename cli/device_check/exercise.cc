// exercise_device AGENT cuda|xpu FOLDER: captures itself doing known work on a device, and times its launches.
//
// Its last line is "costs BEFORE DURING AFTER" in nanoseconds, or else the cause of its failure.

#include <dlfcn.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <thread>
#include <vector>

#include "cli/device_check/device.h"
#include "cli/device_check/known_work.h"
#include "fleetprof/fleetprof.h"

namespace fleetprof::cli {
namespace {

// Few enough that no driver's queue fills, which would time the device and not the call.
constexpr int kLaunchesInBatch = 200;
constexpr int kBatches = 25;

// The median of several batches.
double LaunchCost(Device& device) {
  std::vector<double> costs;
  for (int batch = 0; batch < kBatches; ++batch) {
    const auto began = std::chrono::steady_clock::now();
    for (int launch = 0; launch < kLaunchesInBatch; ++launch) device.Launch();
    costs.push_back(std::chrono::duration<double, std::nano>(std::chrono::steady_clock::now() - began).count() /
                    kLaunchesInBatch);
    device.Download();
  }
  std::ranges::sort(costs);
  return costs[costs.size() / 2];
}

void DoKnownWork(Device& device) {
  device.Clear();
  device.Upload(known_work::kUploaded);
  for (uint32_t launch = 0; launch < known_work::kSingleLaunches; ++launch) device.Launch();
  device.LaunchGraphs();
  constexpr uint32_t kRight = known_work::kUploaded + known_work::kKernels;
  if (const uint32_t result = device.Download(); result != kRight)
    Fail("the device computed " + std::to_string(result) + ", and not " + std::to_string(kRight));
}

void Exercise(void* agent, const std::string& kind, const std::string& folder) {
#if FLEETPROF_HAS_LEVEL_ZERO
  // Never destroyed, since a driver may be gone by then.
  Device& device = *(kind == "cuda" ? OpenCuda() : OpenXpu()).release();
#else
  if (kind != "cuda") Fail("this build has no Level Zero, because its headers could not be had (see docs/devices.md)");
  Device& device = *OpenCuda().release();
#endif
  const auto check = [&](int code) {
    if (code != FLEETPROF_OK) Fail(FLEETPROF_FIND(agent, fleetprof_last_error)());
  };
  const std::string sources = "annotations," + kind;
  fleetprof_options options = FLEETPROF_OPTIONS_INIT;
  options.sources = sources.c_str();

  DoKnownWork(device);
  const double before = LaunchCost(device);
  for (int capture = 1; capture <= known_work::kCaptures; ++capture) {
    check(FLEETPROF_FIND(agent, fleetprof_start)(&options));
    const fleetprof_range range =
        FLEETPROF_FIND(agent, fleetprof_record_scope)(known_work::kScope, sizeof known_work::kScope - 1);
    DoKnownWork(device);
    FLEETPROF_FIND(agent, fleetprof_end_recorded)(range);
    check(FLEETPROF_FIND(agent, fleetprof_save)((folder + "/" + std::to_string(capture)).c_str()));
  }
  check(FLEETPROF_FIND(agent, fleetprof_start)(&options));
  const double during = LaunchCost(device);
  check(FLEETPROF_FIND(agent, fleetprof_stop)());
  // The source lets go a moment after the stop, and CUPTI's teardown needs a call to run in.
  for (int round = 0; round < 20; ++round) {
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
    DoKnownWork(device);
  }
  std::printf("\ncosts %.0f %.0f %.0f\n", before, during, LaunchCost(device));
}

}  // namespace

void Fail(const std::string& cause) {
  std::printf("\n%s\n", cause.c_str());
  std::fflush(stdout);
  std::_Exit(1);
}

void* OpenLibrary(const char* file) {
  void* const library = dlopen(file, RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) {
    Fail(std::string("cannot load ") + dlerror() +
         ". Install the device's driver. In a container, ask for the device, as with `docker run --gpus all`.");
  }
  return library;
}

void* Require(void* library, const char* symbol) {
  void* const address = dlsym(library, symbol);
  if (address == nullptr) Fail(std::string("the driver is too old: it has no ") + symbol);
  return address;
}

}  // namespace fleetprof::cli

int main(int argc, char** argv) {
  if (argc != 4) fleetprof::cli::Fail("This program is for `fleetprof doctor --device`.");
  fleetprof::cli::Exercise(fleetprof::cli::OpenLibrary(argv[1]), argv[2], argv[3]);
  return 0;
}
