// NVIDIA's first GPU, through the driver's API.

#include <cuda.h>

#include "cli/device_check/device.h"
#include "cli/device_check/known_work.h"

namespace fleetprof::cli {
namespace {

// The driver compiles it for whatever card there is.
constexpr char kPtx[] = R"(
.version 6.3
.target sm_52
.address_size 64
.visible .entry fleetprof_add_one(.param .u64 word) {
  .reg .b64 address;
  .reg .b32 value;
  ld.param.u64 address, [word];
  cvta.to.global.u64 address, address;
  atom.global.add.u32 value, [address], 1;
  ret;
})";

#define CU(name, ...) Check(#name, FLEETPROF_FIND(driver_, name)(__VA_ARGS__))

class Cuda final : public Device {
 public:
  Cuda() {
    CUdevice device = 0;
    CUcontext context = nullptr;
    CUmodule module = nullptr;
    CUgraph graph = nullptr;
    CU(cuInit, 0);
    CU(cuDeviceGet, &device, 0);
    CU(cuDevicePrimaryCtxRetain, &context, device);
    CU(cuCtxSetCurrent, context);
    CU(cuModuleLoadData, &module, kPtx);
    CU(cuModuleGetFunction, &kernel_, module, known_work::kKernel);
    CU(cuMemAlloc, &word_, sizeof(uint32_t));
    CU(cuStreamCreate, &stream_, CU_STREAM_NON_BLOCKING);
    launch_ = FLEETPROF_FIND(driver_, cuLaunchKernel);
    // Before any capture, as a server's graphs are.
    CU(cuStreamBeginCapture, stream_, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL);
    for (uint32_t node = 0; node < known_work::kGraphNodes; ++node) Launch();
    CU(cuStreamEndCapture, stream_, &graph);
    CU(cuGraphInstantiateWithFlags, &graph_, graph, 0);
  }

  void Clear() override { CU(cuMemsetD32Async, word_, 0, 1, stream_); }

  void Upload(uint32_t number) override {
    on_host_ = number;
    CU(cuMemcpyHtoDAsync, word_, &on_host_, sizeof on_host_, stream_);
  }

  void Launch() override {
    void* argument = &word_;
    Check("cuLaunchKernel", launch_(kernel_, 1, 1, 1, 1, 1, 1, 0, stream_, &argument, nullptr));
  }

  void LaunchGraphs() override {
    for (uint32_t launch = 0; launch < known_work::kGraphLaunches; ++launch) CU(cuGraphLaunch, graph_, stream_);
  }

  uint32_t Download() override {
    CU(cuMemcpyDtoHAsync, &on_host_, word_, sizeof on_host_, stream_);
    CU(cuStreamSynchronize, stream_);
    return on_host_;
  }

 private:
  void Check(const char* call, CUresult result) const {
    if (result == CUDA_SUCCESS) return;
    const char* name = nullptr;
    FLEETPROF_FIND(driver_, cuGetErrorName)(result, &name);
    Fail(std::string(call) + " failed with " + (name != nullptr ? name : std::to_string(result)));
  }

  void* const driver_ = OpenLibrary("libcuda.so.1");
  decltype(&cuLaunchKernel) launch_ = nullptr;
  CUfunction kernel_ = nullptr;
  CUstream stream_ = nullptr;
  CUgraphExec graph_ = nullptr;
  CUdeviceptr word_ = 0;
  uint32_t on_host_ = 0;
};

}  // namespace

std::unique_ptr<Device> OpenCuda() { return std::make_unique<Cuda>(); }

}  // namespace fleetprof::cli
