#include "agent/sources/opencl/commands.h"

#include <algorithm>
#include <string_view>
#include <tuple>

#include "agent/out_of_memory/survive.h"
#include "agent/sources/opencl/next.h"
#include "agent/sources/opencl/tracer.h"

namespace fleetprof::opencl {
namespace {

using std::get;

bool Succeeded(cl_int result) { return result == CL_SUCCESS; }
bool Succeeded(const void* mapped) { return mapped != nullptr; }

// `Describe` takes the call's arguments as a tuple, and only after the driver has accepted them.
template <auto kEntry, typename Describe>
void HookEnqueue(cl_icd_dispatch& layer, const char* call, Describe /*describe*/) {
  static const char* const name = call;
  layer.*kEntry = [](auto... given) {
    if (!IsTracing()) return (next.*kEntry)(given...);
    std::tuple arguments(given...);
    cl_event ours = nullptr;
    cl_event*& event = get<cl_event*>(arguments);
    if (event == nullptr) event = &ours;
    const uint64_t start = Now();
    const auto result = std::apply(next.*kEntry, arguments);
    if (Succeeded(result)) {
      const auto follow = [&] {
        Follow(name, start, get<0>(arguments), *event, event == &ours, Describe()(arguments));
      };
      if (!agent::Survives(follow)) Drop(ours);
    } else {
      if (ours != nullptr) next.clReleaseEvent(ours);
      RecordCall(name, start);
    }
    return result;
  };
}

template <auto kEntry>
void HookCall(cl_icd_dispatch& layer, const char* call) {
  static const char* const name = call;
  layer.*kEntry = [](auto... arguments) {
    if (!IsTracing()) return (next.*kEntry)(arguments...);
    const uint64_t start = Now();
    const auto result = (next.*kEntry)(arguments...);
    RecordCall(name, start);
    return result;
  };
}

// With no local size the driver chooses one and does not tell it. The grid then counts work items.
Command Kernel(cl_kernel kernel, cl_uint dimensions, const size_t* global, const size_t* local) {
  Command command{{.kind = FLEETPROF_RECORD_KERNEL}, AskText(next.clGetKernelInfo, kernel, CL_KERNEL_FUNCTION_NAME)};
  for (cl_uint axis = 0; axis < 3; ++axis) {
    const size_t items = axis < dimensions && global != nullptr ? global[axis] : 1;
    const size_t block = axis < dimensions && local != nullptr ? std::max<size_t>(local[axis], 1) : 1;
    command.record.grid[axis] = static_cast<uint32_t>(std::min<size_t>((items + block - 1) / block, UINT32_MAX));
    command.record.block[axis] = static_cast<uint32_t>(block);
  }
  return command;
}

Command Copy(uint32_t direction, uint64_t bytes) {
  return {{.kind = FLEETPROF_RECORD_COPY, .direction = direction, .bytes = bytes}};
}
Command ToHost(uint64_t bytes) { return Copy(FLEETPROF_COPY_DEVICE_TO_HOST, bytes); }
Command ToDevice(uint64_t bytes) { return Copy(FLEETPROF_COPY_HOST_TO_DEVICE, bytes); }
Command OnDevice(uint64_t bytes) { return Copy(FLEETPROF_COPY_DEVICE_TO_DEVICE, bytes); }
Command Other(uint64_t bytes) { return Copy(FLEETPROF_COPY_OTHER, bytes); }
Command Fill(uint64_t bytes) { return {{.kind = FLEETPROF_RECORD_FILL, .bytes = bytes}}; }

uint64_t Volume(const size_t* region) { return region[0] * region[1] * region[2]; }
uint64_t Pixels(cl_mem image, const size_t* region) {
  return Volume(region) * Ask<size_t>(next.clGetImageInfo, image, CL_IMAGE_ELEMENT_SIZE);
}

// Spells a function's name once. The expression describes its command from the tuple `a`.
#define FLEETPROF_ENQUEUE(function, expression) \
  HookEnqueue<&cl_icd_dispatch::function>(layer, #function, []([[maybe_unused]] const auto& a) { return expression; })
#define FLEETPROF_CALL(function) HookCall<&cl_icd_dispatch::function>(layer, #function)

void HookEnqueues(cl_icd_dispatch& layer) {
  FLEETPROF_ENQUEUE(clEnqueueNDRangeKernel, Kernel(get<1>(a), get<2>(a), get<4>(a), get<5>(a)));
  FLEETPROF_ENQUEUE(clEnqueueTask, Kernel(get<1>(a), 0, nullptr, nullptr));
  FLEETPROF_ENQUEUE(clEnqueueNativeKernel, Command({.kind = FLEETPROF_RECORD_KERNEL}, "(native kernel)"));
  FLEETPROF_ENQUEUE(clEnqueueBarrierWithWaitList, Command({.kind = FLEETPROF_RECORD_BARRIER}, ""));
  FLEETPROF_ENQUEUE(clEnqueueReadBuffer, ToHost(get<4>(a)));
  FLEETPROF_ENQUEUE(clEnqueueWriteBuffer, ToDevice(get<4>(a)));
  FLEETPROF_ENQUEUE(clEnqueueCopyBuffer, OnDevice(get<5>(a)));
  FLEETPROF_ENQUEUE(clEnqueueFillBuffer, Fill(get<5>(a)));
  FLEETPROF_ENQUEUE(clEnqueueReadBufferRect, ToHost(Volume(get<5>(a))));
  FLEETPROF_ENQUEUE(clEnqueueWriteBufferRect, ToDevice(Volume(get<5>(a))));
  FLEETPROF_ENQUEUE(clEnqueueCopyBufferRect, OnDevice(Volume(get<5>(a))));
  FLEETPROF_ENQUEUE(clEnqueueReadImage, ToHost(Pixels(get<1>(a), get<4>(a))));
  FLEETPROF_ENQUEUE(clEnqueueWriteImage, ToDevice(Pixels(get<1>(a), get<4>(a))));
  FLEETPROF_ENQUEUE(clEnqueueCopyImage, OnDevice(Pixels(get<1>(a), get<5>(a))));
  FLEETPROF_ENQUEUE(clEnqueueFillImage, Fill(Pixels(get<1>(a), get<4>(a))));
  FLEETPROF_ENQUEUE(clEnqueueCopyImageToBuffer, OnDevice(Pixels(get<1>(a), get<4>(a))));
  FLEETPROF_ENQUEUE(clEnqueueCopyBufferToImage, OnDevice(Pixels(get<2>(a), get<5>(a))));
  FLEETPROF_ENQUEUE(clEnqueueSVMMemcpy, Other(get<4>(a)));
  FLEETPROF_ENQUEUE(clEnqueueSVMMemFill, Fill(get<4>(a)));
  // Whether these move any bytes is the driver's secret.
  FLEETPROF_ENQUEUE(clEnqueueMapBuffer, Other(get<5>(a)));
  FLEETPROF_ENQUEUE(clEnqueueMapImage, Other(Pixels(get<1>(a), get<5>(a))));
  FLEETPROF_ENQUEUE(clEnqueueSVMMap, Other(get<4>(a)));
  FLEETPROF_ENQUEUE(clEnqueueUnmapMemObject, Other(0));
  FLEETPROF_ENQUEUE(clEnqueueSVMUnmap, Other(0));
  FLEETPROF_ENQUEUE(clEnqueueMigrateMemObjects, Other(0));
  FLEETPROF_ENQUEUE(clEnqueueSVMMigrateMem, Other(0));
}

void HookCalls(cl_icd_dispatch& layer) {
  FLEETPROF_CALL(clFinish);
  FLEETPROF_CALL(clFlush);
  FLEETPROF_CALL(clWaitForEvents);
  FLEETPROF_CALL(clEnqueueMarkerWithWaitList);
  FLEETPROF_CALL(clCreateBuffer);
  FLEETPROF_CALL(clCreateImage);
  FLEETPROF_CALL(clReleaseMemObject);
  FLEETPROF_CALL(clSVMAlloc);
  FLEETPROF_CALL(clBuildProgram);
  FLEETPROF_CALL(clCompileProgram);
  FLEETPROF_CALL(clLinkProgram);
}

#undef FLEETPROF_ENQUEUE
#undef FLEETPROF_CALL

}  // namespace

void HookCommands(cl_icd_dispatch& layer) {
  HookEnqueues(layer);
  HookCalls(layer);
  layer.clGetExtensionFunctionAddressForPlatform = [](cl_platform_id platform, const char* name) {
    void* const function = next.clGetExtensionFunctionAddressForPlatform(platform, name);
    if (function != nullptr && std::string_view(name).starts_with("clEnqueue"))
      NoteBypass({"The program has looked up ", name, ". Commands of extensions cannot be traced."});
    return function;
  };
}

}  // namespace fleetprof::opencl
