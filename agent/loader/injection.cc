#include "agent/loader/injection.h"

#include <string_view>

namespace fleetprof::loader {
namespace {

constexpr std::string_view kNvtxLibrary = "/libfleetprof_nvtx.so";
constexpr std::string_view kOpenClLibrary = "/libfleetprof_opencl.so";

std::string_view Get(const Variables& variables, const char* name) {
  const char* const value = variables.Get(name);
  return value != nullptr ? value : "";
}

void Set(Variables& variables, const char* name, const std::string& value) {
  if (Get(variables, name) != value) variables.Export(name, value);
}

// The variable holds one library.
void InjectNvtx(bool is_wanted, const std::string& folder, Variables& variables) {
  constexpr const char* kName = "NVTX_INJECTION64_PATH";
  const std::string_view present = Get(variables, kName);
  if (!present.empty() && !present.ends_with(kNvtxLibrary)) return;
  Set(variables, kName, is_wanted ? folder + std::string(kNvtxLibrary) : "");
}

// The variable holds a list, parted by colons.
void InjectOpenCl(bool is_wanted, const std::string& folder, Variables& variables) {
  constexpr const char* kName = "OPENCL_LAYERS";
  std::string layers;
  const auto add = [&](std::string_view layer) { layers.append(layers.empty() ? "" : ":").append(layer); };
  for (std::string_view rest = Get(variables, kName); !rest.empty();) {
    const std::string_view layer = rest.substr(0, rest.find(':'));
    if (!layer.ends_with(kOpenClLibrary)) add(layer);
    rest.remove_prefix(std::min(rest.size(), layer.size() + 1));
  }
  if (is_wanted && folder.find(':') == std::string::npos) add(folder + std::string(kOpenClLibrary));
  Set(variables, kName, layers);
}

}  // namespace

void Inject(const local::Settings& settings, const std::string& private_folder, Variables& variables) {
  InjectNvtx(settings.inject_nvtx, private_folder, variables);
  InjectOpenCl(settings.inject_opencl, private_folder, variables);
}

}  // namespace fleetprof::loader
