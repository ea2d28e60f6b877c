#include "agent/sources/cupti/library.h"

#include <dlfcn.h>

#include <mutex>
#include <vector>

#include "absl/strings/str_cat.h"
#include "agent/sources/loaded_library.h"

namespace fleetprof::agent::cupti {
namespace {

// Where CUPTI is, from the folder of a library that is loaded: PyPI's wheels of CUDA 13 and of CUDA 12, conda, and the
// toolkit. The libraries are CUDA's runtime and PyTorch's bindings.
constexpr std::pair<const char*, const char*> kNearby[] = {
    {"cudaRuntimeGetVersion", "/"},
    {"cudaRuntimeGetVersion", "/../../cuda_cupti/lib/"},
    {"cudaRuntimeGetVersion", "/../extras/CUPTI/lib64/"},
    {"initModule", "/../../nvidia/cu13/lib/"},
    {"initModule", "/../../nvidia/cuda_cupti/lib/"},
};

std::vector<std::string> Candidates(const SourceContext& context, int driver_version) {
  std::vector<std::string> folders;
  for (const auto& [symbol, way] : kNearby) {
    const auto found = FindExport(context.fork_gate, symbol);
    if (found && found->path.find('/') != std::string::npos)
      folders.push_back(found->path.substr(0, found->path.rfind('/')) + way);
  }
  folders.insert(folders.end(), {"", "/usr/local/cuda/lib64/", "/usr/local/cuda/extras/CUPTI/lib64/"});
  std::vector<std::string> files;
  for (const std::string& folder : folders) {
    if (driver_version >= 13000) files.push_back(folder + "libcupti.so.13");
    files.push_back(folder + "libcupti.so.12");
  }
  return files;
}

// A second copy beside the process's own would fight it for the driver.
absl::StatusOr<std::string> EnsureLoaded(const SourceContext& context, int driver_version) {
  if (const auto own = FindExport(context.fork_gate, "cuptiActivityRegisterCallbacks")) return own->path;
  const char* const chosen = context.variable("FLEETPROF_CUPTI_LIBRARY");
  const bool is_chosen = chosen != nullptr && *chosen != '\0';
  const std::vector<std::string> files =
      is_chosen ? std::vector<std::string>{chosen} : Candidates(context, driver_version);
  for (const std::string& file : files) {
    if (LoadForGood(context.fork_gate, file.c_str()) != nullptr) return file;
  }
  if (is_chosen) return absl::NotFoundError(absl::StrCat("cannot load FLEETPROF_CUPTI_LIBRARY: ", dlerror()));
  return absl::NotFoundError(
      "the process uses CUDA, but no libcupti.so was found. Install CUPTI, or name it in FLEETPROF_CUPTI_LIBRARY");
}

}  // namespace

absl::StatusOr<Library> Library::Find(const SourceContext& context, int driver_version) {
  const absl::StatusOr<std::string> path = EnsureLoaded(context, driver_version);
  if (!path.ok()) return path.status();
  absl::StatusOr<LoadedLibrary> file = LoadedLibrary::Pin(*path);
  if (!file.ok()) return file.status();
  Library library;
  decltype(&cuptiGetVersion) get_version = nullptr;
  file->Require("cuptiGetVersion", get_version);
  file->Require("cuptiGetResultString", library.result_string);
  file->Require("cuptiGetTimestamp", library.timestamp);
  file->Require("cuptiGetCallbackName", library.callback_name);
  file->Require("cuptiSubscribe", library.subscribe);
  file->Require("cuptiUnsubscribe", library.unsubscribe);
  file->Require("cuptiEnableDomain", library.enable_domain);
  file->Require("cuptiSetThreadIdType", library.set_thread_id_type);
  file->Require("cuptiActivityGetAttribute", library.get_attribute);
  file->Require("cuptiActivitySetAttribute", library.set_attribute);
  file->Require("cuptiActivityRegisterCallbacks", library.register_callbacks);
  file->Require("cuptiActivityEnable", library.enable);
  file->Require("cuptiActivityDisable", library.disable);
  file->Require("cuptiActivityFlushAll", library.flush_all);
  file->Require("cuptiActivityGetNumDroppedRecords", library.take_dropped_count);
  file->Require("cuptiActivityGetNextRecord", library.next_record);
  file->Require("cuptiFinalize", library.finalize);
  file->Bind("cuptiSubscribe_v2", library.subscribe_by_name);
  file->Bind("cuptiActivityEnableRuntimeApi", library.enable_runtime_call);
  file->Bind("cuptiActivityEnableDriverApi", library.enable_driver_call);
  if (!file->missing().empty()) return absl::FailedPreconditionError(absl::StrCat(*path, " has no ", file->missing()));
  get_version(&library.version);
  if (library.version >= kCuda12_1 && library.version < kCuda14_0) return library;
  return absl::FailedPreconditionError(absl::StrCat(*path, " has CUPTI's API ", library.version,
                                                    ", and this fleetprof reads only that of CUDA 12.1 to 13"));
}

std::string Library::Name() const {
  if (version < kCuda13_0) return absl::StrCat("CUPTI 12 (API ", version, ")");
  return absl::StrCat("CUPTI ", version / 10000, ".", version / 100 % 100);
}

absl::Status Library::Check(const char* call, CUptiResult result) const {
  if (result == CUPTI_SUCCESS) return absl::OkStatus();
  const char* name = nullptr;
  result_string(result, &name);
  std::string message = absl::StrCat(call, " failed with ", name != nullptr ? name : "error", " (", result, ")");
  if (result == CUPTI_ERROR_INSUFFICIENT_PRIVILEGES) message += ". The driver lets only administrators profile";
  if (result == CUPTI_ERROR_NOT_INITIALIZED) absl::StrAppend(&message, ". ", Name(), " may not suit this driver");
  return absl::InternalError(message);
}

}  // namespace fleetprof::agent::cupti
