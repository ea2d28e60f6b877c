// libfleetprof_opencl.so's entry points for OpenCL's loader, which finds it in OPENCL_LAYERS.

#include <CL/cl_layer.h>

#include <algorithm>
#include <atomic>
#include <cstddef>

#include "agent/sources/opencl/commands.h"
#include "agent/sources/opencl/next.h"
#include "agent/sources/opencl/queues.h"
#include "agent/sources/opencl/tracer.h"

namespace opencl = fleetprof::opencl;

extern "C" {

// How the agent knows that the layer is loaded.
extern const int fleetprof_opencl_layer = 1;

cl_int clGetLayerInfo(cl_layer_info param_name, size_t param_value_size, void* param_value,
                      size_t* param_value_size_ret) {
  constexpr cl_layer_api_version kVersion = CL_LAYER_API_VERSION_100;
  constexpr char kName[] = "fleetprof";
  if (param_name == CL_LAYER_NAME)
    return opencl::Answer(kName, sizeof kName, param_value_size, param_value, param_value_size_ret);
  if (param_name != CL_LAYER_API_VERSION) return CL_INVALID_VALUE;
  return opencl::Answer(&kVersion, sizeof kVersion, param_value_size, param_value, param_value_size_ret);
}

cl_int clInitLayer(cl_uint num_entries, const cl_icd_dispatch* target_dispatch, cl_uint* num_entries_ret,
                   const cl_icd_dispatch** layer_dispatch_ret) {
  constexpr size_t kEntries = sizeof(cl_icd_dispatch) / sizeof(void*);
  constexpr size_t kNeeded = offsetof(cl_icd_dispatch, clEnqueueSVMMigrateMem) / sizeof(void*) + 1;
  // The loader fills in the entries that are left null.
  static constinit cl_icd_dispatch layer{};
  // A process may have two loaders. The second goes without us, since we have one table for what lies below.
  static constinit std::atomic<bool> is_taken = false;
  if (num_entries < kNeeded || is_taken.exchange(true)) {
    opencl::NoteBypass({"The process has a second OpenCL loader, or a very old one, whose commands cannot be traced."});
    return CL_INVALID_VALUE;
  }
  std::memcpy(&opencl::next, target_dispatch, std::min<size_t>(num_entries, kEntries) * sizeof(void*));
  opencl::HookQueues(layer);
  opencl::HookCommands(layer);
  opencl::Arm();
  *num_entries_ret = std::min<cl_uint>(num_entries, kEntries);
  *layer_dispatch_ret = &layer;
  return CL_SUCCESS;
}

}  // extern "C"
