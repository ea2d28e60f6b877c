// The layer below ours, or the driver.
#ifndef FLEETPROF_AGENT_SOURCES_OPENCL_NEXT_H_
#define FLEETPROF_AGENT_SOURCES_OPENCL_NEXT_H_

#include <CL/cl_icd.h>

#include <cstring>
#include <string>

namespace fleetprof::opencl {

// Set once, before any call comes through.
inline constinit cl_icd_dispatch next{};

// For any clGet...Info. They give 0 or "" on failure.
template <typename T, typename Handle>
T Ask(cl_int (*get)(Handle, cl_uint, size_t, void*, size_t*), Handle handle, cl_uint what) {
  T value{};
  get(handle, what, sizeof(T), static_cast<void*>(&value), nullptr);  // NOLINT(bugprone-sizeof-expression)
  return value;
}

template <typename Handle>
std::string AskText(cl_int (*get)(Handle, cl_uint, size_t, void*, size_t*), Handle handle, cl_uint what) {
  size_t size = 0;
  get(handle, what, 0, nullptr, &size);
  std::string text(size, '\0');
  get(handle, what, size, text.data(), nullptr);
  text.resize(std::strlen(text.c_str()));
  return text;
}

// Answers a clGet...Info.
inline cl_int Answer(const void* answer, size_t answer_size, size_t size, void* value, size_t* size_out) {
  if (value != nullptr && size < answer_size) return CL_INVALID_VALUE;
  if (value != nullptr && answer_size > 0) std::memcpy(value, answer, answer_size);
  if (size_out != nullptr) *size_out = answer_size;
  return CL_SUCCESS;
}

}  // namespace fleetprof::opencl

#endif  // FLEETPROF_AGENT_SOURCES_OPENCL_NEXT_H_
