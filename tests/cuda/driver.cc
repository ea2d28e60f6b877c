// Stands in for libcuda.so.1, on a machine with no GPU. It has two cards with an A100's properties.

#include <cuda.h>

#include <atomic>
#include <cstdio>
#include <map>

namespace {

std::atomic<bool> is_initialised = false;

CUresult IfInitialised() { return is_initialised ? CUDA_SUCCESS : CUDA_ERROR_NOT_INITIALIZED; }

}  // namespace

extern "C" {

CUresult cuInit(unsigned int /*Flags*/) {
  is_initialised = true;
  return CUDA_SUCCESS;
}

CUresult cuDriverGetVersion(int* driverVersion) {
  *driverVersion = CUDA_VERSION;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int* count) {
  *count = is_initialised ? 2 : 0;
  return IfInitialised();
}

CUresult cuDeviceGet(CUdevice* device, int ordinal) {
  *device = ordinal;
  return IfInitialised();
}

CUresult cuDeviceGetName(char* name, int len, CUdevice dev) {
  std::snprintf(name, len, "Stand-in GPU %d", dev);
  return IfInitialised();
}

CUresult cuDeviceTotalMem(size_t* bytes, CUdevice /*dev*/) {
  *bytes = size_t{80} << 30;
  return IfInitialised();
}

CUresult cuDeviceGetAttribute(int* pi, CUdevice_attribute attrib, CUdevice /*dev*/) {
  const std::map<CUdevice_attribute, int> values = {{CU_DEVICE_ATTRIBUTE_CLOCK_RATE, 1'410'000},
                                                    {CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE, 1'593'000},
                                                    {CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH, 5120},
                                                    {CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 108},
                                                    {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 8},
                                                    {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 0},
                                                    {CU_DEVICE_ATTRIBUTE_WARP_SIZE, 32},
                                                    {CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR, 2048},
                                                    {CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR, 32},
                                                    {CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR, 65536},
                                                    {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR, 167'936},
                                                    {CU_DEVICE_ATTRIBUTE_RESERVED_SHARED_MEMORY_PER_BLOCK, 1024}};
  if (!values.contains(attrib)) return CUDA_ERROR_INVALID_VALUE;
  *pi = values.at(attrib);
  return IfInitialised();
}

}  // extern "C"
