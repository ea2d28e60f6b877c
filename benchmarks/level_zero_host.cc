// level_zero_host LOADER LOGDIR: prints what a launch to an empty driver costs, in nanoseconds: untraced, under the
// loader's layer with two empty callbacks, in a capture, in a light capture, and afterwards.

#include <dlfcn.h>
#include <layers/zel_tracing_api.h>
#include <layers/zel_tracing_register_cb.h>
#include <loader/ze_loader.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <thread>
#include <vector>

#include "fleetprof/fleetprof.h"

namespace {

void* loader = nullptr;

void Require(bool holds, const char* what) {
  if (holds) return;
  std::fprintf(stderr, "%s failed\n", what);
  std::exit(1);
}

#define FIND(name) reinterpret_cast<decltype(&(name))>(dlsym(loader, #name))
#define ZE(name, ...) Require(FIND(name)(__VA_ARGS__) == ZE_RESULT_SUCCESS, #name)

struct Launcher {
  Launcher() {
    uint32_t count = 1;
    ze_driver_handle_t driver = nullptr;
    ze_device_handle_t device = nullptr;
    ze_context_handle_t context = nullptr;
    ze_module_handle_t module = nullptr;
    const ze_context_desc_t context_wanted{};
    const ze_command_queue_desc_t list_wanted{};
    const ze_kernel_desc_t kernel_wanted{.pKernelName = "kernel"};
    ZE(zeInit, 0);
    ZE(zeDriverGet, &count, &driver);
    ZE(zeDeviceGet, driver, &count, &device);
    ZE(zeContextCreate, driver, &context_wanted, &context);
    ZE(zeCommandListCreateImmediate, context, device, &list_wanted, &list);
    ZE(zeModuleCreate, context, device, nullptr, &module, nullptr);
    ZE(zeKernelCreate, module, &kernel_wanted, &kernel);
  }

  // The median of many batches.
  double Cost() const {
    constexpr int kLaunches = 10'000;
    constexpr ze_group_count_t kGroups = {1, 1, 1};
    const auto launch = FIND(zeCommandListAppendLaunchKernel);
    std::vector<double> costs(41);
    for (double& cost : costs) {
      const auto began = std::chrono::steady_clock::now();
      for (int i = 0; i < kLaunches; ++i) launch(list, kernel, &kGroups, nullptr, 0, nullptr);
      cost = std::chrono::duration<double, std::nano>(std::chrono::steady_clock::now() - began).count() / kLaunches;
    }
    std::ranges::sort(costs);
    return costs[costs.size() / 2];
  }

  ze_command_list_handle_t list = nullptr;
  ze_kernel_handle_t kernel = nullptr;
};

double WithEmptyCallbacks(const Launcher& launcher) {
  int argument = 0;
  const zel_tracer_desc_t wanted{.stype = ZEL_STRUCTURE_TYPE_TRACER_DESC, .pUserData = &argument};
  zel_tracer_handle_t tracer = nullptr;
  ZE(zelTracerCreate, &wanted, &tracer);
  for (const auto side : {ZEL_REGISTER_PROLOGUE, ZEL_REGISTER_EPILOGUE})
    ZE(zelTracerCommandListAppendLaunchKernelRegisterCallback, tracer, side, [](auto...) {});
  ZE(zelTracerSetEnabled, tracer, 1);
  ZE(zelEnableTracingLayer);
  const double cost = launcher.Cost();
  ZE(zelTracerSetEnabled, tracer, 0);
  ZE(zelTracerDestroy, tracer);
  ZE(zelDisableTracingLayer);
  return cost;
}

double InCapture(const Launcher& launcher, bool is_light, const char* logdir) {
  fleetprof_options options = FLEETPROF_OPTIONS_INIT;
  options.sources = "level_zero";
  options.light = is_light ? 1 : 0;
  Require(fleetprof_start(&options) == FLEETPROF_OK, "fleetprof_start");
  const double cost = launcher.Cost();
  Require(fleetprof_save(logdir) == FLEETPROF_OK, "fleetprof_save");
  std::this_thread::sleep_for(std::chrono::milliseconds(200));
  return cost;
}

}  // namespace

int main(int argc, char** argv) {
  loader = argc == 3 ? dlopen(argv[1], RTLD_NOW) : nullptr;
  Require(loader != nullptr, "loading the loader");
  const Launcher launcher;
  const double before = launcher.Cost();
  const double layer = WithEmptyCallbacks(launcher);
  const double light = InCapture(launcher, true, argv[2]);
  const double traced = InCapture(launcher, false, argv[2]);
  std::printf("%f %f %f %f %f\n", before, layer, traced, light, launcher.Cost());
  return 0;
}
