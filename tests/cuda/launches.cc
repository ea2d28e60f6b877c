// The rest of the stand-in for libcuda.so.1: enough to run one kernel, which adds 1 to a word, alone and in a graph.
// STANDIN_FAULT makes it lose a kernel's record ("lose"), time work too early ("early") or compute wrongly
// ("miscount").

#include <cuda.h>
#include <cupti_activity.h>
#include <cupti_driver_cbid.h>
#include <dlfcn.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <chrono>
#include <cstdlib>
#include <cstring>
#include <string>

#include "tests/cuda/work.h"

namespace {

uint32_t word = 0;
std::string kernel_name;
bool is_capturing = false;
int graph_nodes = 0;
uint64_t last_correlation = 0;

bool HasFault(const std::string& fault) {
  return std::getenv("STANDIN_FAULT") != nullptr && std::getenv("STANDIN_FAULT") == fault;
}

void Tell(StandInWork work) {
  void* const cupti = dlopen(std::getenv("STANDIN_CUPTI"), RTLD_LAZY | RTLD_NOLOAD);
  if (cupti == nullptr) return;
  const bool is_call = work.kind == StandInWork::kDriverCall;
  work.start =
      std::chrono::system_clock::now().time_since_epoch().count() - (!is_call && HasFault("early") ? 150'000 : 0);
  work.end = work.start + (is_call ? 10 : 200'000 * static_cast<int>(HasFault("early")) + 10);
  work.correlation = is_call ? ++last_correlation : last_correlation;
  work.stream = is_call ? syscall(SYS_gettid) : 7;
  reinterpret_cast<decltype(&standin_work)>(dlsym(cupti, "standin_work"))(&work);
}

void Call(CUpti_driver_api_trace_cbid id) { Tell({.kind = StandInWork::kDriverCall, .code = id}); }

void RunKernel(uint64_t graph) {
  word += HasFault("miscount") ? 2 : 1;
  if (word != 105 || !HasFault("lose"))
    Tell({.kind = StandInWork::kKernel, .name = kernel_name.c_str(), .graph = graph});
}

CUresult Transfer(CUpti_driver_api_trace_cbid id, StandInWork::Kind kind, uint64_t direction, void* to,
                  const void* from) {
  Call(id);
  std::memcpy(to, from, sizeof word);
  Tell({.kind = kind, .code = direction, .bytes = sizeof word});
  return CUDA_SUCCESS;
}

}  // namespace

// NOLINTBEGIN(readability-named-parameter,readability-inconsistent-declaration-parameter-name)
extern "C" {

CUresult cuDevicePrimaryCtxRetain(CUcontext*, CUdevice) { return CUDA_SUCCESS; }
CUresult cuCtxSetCurrent(CUcontext) { return CUDA_SUCCESS; }
CUresult cuMemAlloc(CUdeviceptr*, size_t) { return CUDA_SUCCESS; }
CUresult cuStreamCreate(CUstream*, unsigned) { return CUDA_SUCCESS; }
CUresult cuStreamSynchronize(CUstream) { return CUDA_SUCCESS; }
CUresult cuGraphInstantiateWithFlags(CUgraphExec*, CUgraph, unsigned long long) { return CUDA_SUCCESS; }

CUresult cuGetErrorName(CUresult, const char** name) {
  *name = "CUDA_ERROR_NOT_FOUND";
  return CUDA_SUCCESS;
}

CUresult cuModuleLoadData(CUmodule* module, const void* ptx) {
  *module = static_cast<CUmodule>(const_cast<void*>(ptx));
  return CUDA_SUCCESS;
}

CUresult cuModuleGetFunction(CUfunction*, CUmodule module, const char* name) {
  kernel_name = name;
  return std::strstr(reinterpret_cast<const char*>(module), (".entry " + kernel_name + "(").c_str()) != nullptr
             ? CUDA_SUCCESS
             : CUDA_ERROR_NOT_FOUND;
}

CUresult cuStreamBeginCapture(CUstream, CUstreamCaptureMode) {
  is_capturing = true;
  return CUDA_SUCCESS;
}

CUresult cuStreamEndCapture(CUstream, CUgraph*) {
  is_capturing = false;
  return CUDA_SUCCESS;
}

CUresult cuLaunchKernel(CUfunction, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, CUstream,
                        void**, void**) {
  Call(CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel);
  graph_nodes += is_capturing ? 1 : 0;
  if (!is_capturing) RunKernel(0);
  return CUDA_SUCCESS;
}

CUresult cuGraphLaunch(CUgraphExec, CUstream) {
  Call(CUPTI_DRIVER_TRACE_CBID_cuGraphLaunch);
  for (int node = 0; node < graph_nodes; ++node) RunKernel(1);
  return CUDA_SUCCESS;
}

CUresult cuMemsetD32Async(CUdeviceptr, unsigned value, size_t, CUstream) {
  return Transfer(CUPTI_DRIVER_TRACE_CBID_cuMemsetD32Async, StandInWork::kMemset, 0, &word, &value);
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr, const void* from, size_t, CUstream) {
  return Transfer(CUPTI_DRIVER_TRACE_CBID_cuMemcpyHtoDAsync_v2, StandInWork::kCopy, CUPTI_ACTIVITY_MEMCPY_KIND_HTOD,
                  &word, from);
}

CUresult cuMemcpyDtoHAsync(void* to, CUdeviceptr, size_t, CUstream) {
  return Transfer(CUPTI_DRIVER_TRACE_CBID_cuMemcpyDtoHAsync_v2, StandInWork::kCopy, CUPTI_ACTIVITY_MEMCPY_KIND_DTOH, to,
                  &word);
}

}  // extern "C"
// NOLINTEND(readability-named-parameter,readability-inconsistent-declaration-parameter-name)
