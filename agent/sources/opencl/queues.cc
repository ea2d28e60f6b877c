#include "agent/sources/opencl/queues.h"

#include <pthread.h>

#include <algorithm>
#include <memory>
#include <mutex>
#include <unordered_map>
#include <vector>

#include "agent/out_of_memory/survive.h"
#include "agent/sources/opencl/next.h"

namespace fleetprof::opencl {
namespace {

using Properties = std::vector<cl_queue_properties>;

struct Queue {
  QueueFacts facts;
  std::shared_ptr<const Properties> asked_for;  // Set if we turned profiling on: the application's own list.
  uint64_t references = 1;                      // The application's.
};

struct Device {
  cl_device_id handle;
  std::string vendor;
  std::string name;
  fleetprof_device_info info;
};

// Never destroyed, since a driver's threads outlive the program's exit handlers. The driver is never called with the
// mutex held.
struct Known {
  std::mutex mutex;
  std::unordered_map<cl_command_queue, Queue> queues;
  std::vector<Device> devices;
  uint64_t last_queue = 0;
};

Known& known = *new Known;

Device Describe(cl_device_id device) {
  return {device,
          AskText(next.clGetDeviceInfo, device, CL_DEVICE_VENDOR),
          AskText(next.clGetDeviceInfo, device, CL_DEVICE_NAME),
          {.cores = Ask<cl_uint>(next.clGetDeviceInfo, device, CL_DEVICE_MAX_COMPUTE_UNITS),
           .clock_khz = uint64_t{1000} * Ask<cl_uint>(next.clGetDeviceInfo, device, CL_DEVICE_MAX_CLOCK_FREQUENCY),
           .memory_bytes = Ask<cl_ulong>(next.clGetDeviceInfo, device, CL_DEVICE_GLOBAL_MEM_SIZE)}};
}

QueueFacts Learn(cl_command_queue queue, std::shared_ptr<const Properties> asked_for) {
  Device device = Describe(Ask<cl_device_id>(next.clGetCommandQueueInfo, queue, CL_QUEUE_DEVICE));
  const auto flags = Ask<cl_command_queue_properties>(next.clGetCommandQueueInfo, queue, CL_QUEUE_PROPERTIES);
  const std::lock_guard lock(known.mutex);
  const auto index =
      static_cast<size_t>(std::ranges::find(known.devices, device.handle, &Device::handle) - known.devices.begin());
  if (index == known.devices.size()) known.devices.push_back(std::move(device));
  const QueueFacts facts{++known.last_queue, index, (flags & CL_QUEUE_PROFILING_ENABLE) != 0};
  known.queues[queue] = {facts, std::move(asked_for)};
  return facts;
}

std::shared_ptr<const Properties> HiddenIn(cl_command_queue queue) {
  const std::lock_guard lock(known.mutex);
  const auto found = known.queues.find(queue);
  return found != known.queues.end() ? found->second.asked_for : nullptr;
}

// `create(true)` makes the queue with profiling. If that fails, the application gets just what it asked for.
template <typename Create>
cl_command_queue Make(cl_command_queue_properties flags, Properties asked_for, Create create) {
  if ((flags & CL_QUEUE_ON_DEVICE) != 0) return create(false);
  if (cl_command_queue queue = (flags & CL_QUEUE_PROFILING_ENABLE) == 0 ? create(true) : nullptr) {
    if (agent::Survives([&] { Learn(queue, std::make_shared<Properties>(std::move(asked_for))); })) return queue;
    next.clReleaseCommandQueue(queue);
  }
  cl_command_queue queue = create(false);
  // If this fails, FactsOf tries again.
  if (queue != nullptr) agent::Survives([&] { Learn(queue, nullptr); });
  return queue;
}

cl_command_queue Create(cl_context context, cl_device_id device, cl_command_queue_properties flags, cl_int* error) {
  return Make(flags, {}, [&](bool with_times) {
    return next.clCreateCommandQueue(context, device, flags | (with_times ? CL_QUEUE_PROFILING_ENABLE : 0), error);
  });
}

cl_command_queue CreateWithList(cl_context context, cl_device_id device, const cl_queue_properties* list,
                                cl_int* error) {
  Properties asked_for;
  Properties changed;
  cl_command_queue_properties flags = 0;
  const auto read_list = [&] {
    for (const cl_queue_properties* pair = list; pair != nullptr && pair[0] != 0; pair += 2) {
      asked_for.insert(asked_for.end(), pair, pair + 2);
      if (pair[0] == CL_QUEUE_PROPERTIES) flags = pair[1];
      if (pair[0] != CL_QUEUE_PROPERTIES) changed.insert(changed.end(), pair, pair + 2);
    }
    if (list != nullptr) asked_for.push_back(0);
    changed.insert(changed.end(), {CL_QUEUE_PROPERTIES, flags | CL_QUEUE_PROFILING_ENABLE, 0});
  };
  if (!agent::Survives(read_list)) return next.clCreateCommandQueueWithProperties(context, device, list, error);
  return Make(flags, std::move(asked_for), [&](bool with_times) {
    return next.clCreateCommandQueueWithProperties(context, device, with_times ? changed.data() : list, error);
  });
}

void CountReference(cl_command_queue queue, int change) {
  const std::lock_guard lock(known.mutex);
  const auto found = known.queues.find(queue);
  if (found == known.queues.end()) return;
  found->second.references += change;
  if (found->second.references == 0) known.queues.erase(found);
}

cl_int GetQueueInfo(cl_command_queue queue, cl_command_queue_info what, size_t size, void* value, size_t* size_out) {
  const bool is_telling = what == CL_QUEUE_PROPERTIES || what == CL_QUEUE_PROPERTIES_ARRAY;
  const std::shared_ptr<const Properties> asked_for = is_telling ? HiddenIn(queue) : nullptr;
  if (asked_for && what == CL_QUEUE_PROPERTIES_ARRAY) {
    if (const cl_int error = next.clGetCommandQueueInfo(queue, what, 0, nullptr, nullptr)) return error;
    return Answer(asked_for->data(), asked_for->size() * sizeof(cl_queue_properties), size, value, size_out);
  }
  const cl_int error = next.clGetCommandQueueInfo(queue, what, size, value, size_out);
  if (asked_for && error == CL_SUCCESS && value != nullptr)
    *static_cast<cl_command_queue_properties*>(value) &= ~cl_command_queue_properties{CL_QUEUE_PROFILING_ENABLE};
  return error;
}

cl_int GetTimes(cl_event event, cl_profiling_info what, size_t size, void* value, size_t* size_out) {
  if (HiddenIn(Ask<cl_command_queue>(next.clGetEventInfo, event, CL_EVENT_COMMAND_QUEUE)))
    return CL_PROFILING_INFO_NOT_AVAILABLE;
  return next.clGetEventProfilingInfo(event, what, size, value, size_out);
}

}  // namespace

void HookQueues(cl_icd_dispatch& layer) {
  pthread_atfork([] { known.mutex.lock(); }, [] { known.mutex.unlock(); }, [] { known.mutex.unlock(); });
  layer.clCreateCommandQueue = Create;
  layer.clCreateCommandQueueWithProperties = CreateWithList;
  layer.clGetCommandQueueInfo = GetQueueInfo;
  layer.clGetEventProfilingInfo = GetTimes;
  layer.clRetainCommandQueue = [](cl_command_queue queue) {
    CountReference(queue, 1);
    return next.clRetainCommandQueue(queue);
  };
  layer.clReleaseCommandQueue = [](cl_command_queue queue) {
    CountReference(queue, -1);
    return next.clReleaseCommandQueue(queue);
  };
}

QueueFacts FactsOf(cl_command_queue queue) {
  {
    const std::lock_guard lock(known.mutex);
    if (const auto found = known.queues.find(queue); found != known.queues.end()) return found->second.facts;
  }
  // An extension made it, and those pass no layer.
  return Learn(queue, nullptr);
}

void DescribeDevices(const fleetprof_plugin_host& host) {
  std::unique_lock lock(known.mutex);
  std::vector<Device> devices = known.devices;
  lock.unlock();
  for (size_t index = 0; index < devices.size(); ++index) {
    Device& device = devices[index];
    device.info.vendor = device.vendor.c_str();
    device.info.name = device.name.c_str();
    host.describe(&host, index, &device.info);
  }
}

}  // namespace fleetprof::opencl
