#include "agent/sources/plugin/catalog.h"

#include <algorithm>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "agent/sources/plugin/plugin_source.h"
#include "local/settings.h"

namespace fleetprof::agent::plugin {
namespace {

constexpr auto kFirstPlugin = static_cast<size_t>(SourceId::kFirstPlugin);

// "/opt/libacme.so.2" and "libfleetprof_acme.so" are both "acme".
std::string NameOf(std::string_view path) {
  std::string_view name = path.substr(path.rfind('/') + 1);
  name = absl::StripPrefix(absl::StripPrefix(name, "lib"), "fleetprof_");
  return absl::AsciiStrToLower(name.substr(0, name.find('.')));
}

Setup Vendor(const SourceContext& context, SourceId id, const char* sign, std::string_view runtime) {
  return {.id = id,
          .sign = sign,
          .when_absent = absl::StrCat(runtime, " is not loaded"),
          .path = absl::StrCat(context.folder, "/libfleetprof_", kSourceNames[static_cast<size_t>(id)].name, ".so"),
          .caveat = "This source has not run against the vendor's library"};
}

std::vector<Setup> BuiltIn(const SourceContext& context, const local::Settings& settings) {
  // The layer is its own plug-in, and OpenCL's loader loads it.
  const Setup opencl = {.id = SourceId::kOpenCl,
                        .sign = "fleetprof_opencl_layer",
                        .when_absent = settings.inject_opencl
                                           ? "no OpenCL loader with support for layers has started since the agent did"
                                           : "FLEETPROF_INJECT_OPENCL is off"};
  Setup xpti = Vendor(context, SourceId::kXpti, "xpu_set_device", "Kunlun's runtime");
  xpti.when_missing = "its plug-in must be built against Kunlun's SDK, and named in FLEETPROF_PLUGINS";
  return {opencl, Vendor(context, SourceId::kMspti, "aclrtSetDevice", "Ascend's runtime"),
          Vendor(context, SourceId::kCnpapi, "cnInit", "Cambricon's driver"), xpti};
}

}  // namespace

void MakeSources(const SourceContext& context, std::span<std::unique_ptr<Source>, kSourceCount> sources) {
  const local::Settings settings = local::ReadSettings(context.variable);
  std::vector<Setup> setups = BuiltIn(context, settings);
  size_t next = kFirstPlugin;
  for (const std::string& path : settings.plugins) {
    const std::string name = NameOf(path);
    const std::string own_name = absl::StrCat(kPluginPrefix, name);
    const auto same = std::ranges::find_if(setups, [&](const Setup& setup) {
      if (!setup.own_name.empty()) return setup.own_name == own_name;
      return !setup.path.empty() && kSourceNames[static_cast<size_t>(setup.id)].name == name;
    });
    if (same != setups.end() && same->own_name.empty()) {
      same->path = path;
      same->when_missing.clear();
    } else if (same != setups.end()) {
      if (same->path != path) same->problem = absl::StrCat(same->path, " and ", path, " have the same name");
    } else {  // ReadSettings leaves no more than there is room for.
      setups.push_back({.id = static_cast<SourceId>(next++), .own_name = own_name, .path = path});
    }
  }
  for (Setup& setup : setups) {
    std::unique_ptr<Source>& place = sources[static_cast<size_t>(setup.id)];
    place = MakeSource(context, std::move(setup));
  }
}

}  // namespace fleetprof::agent::plugin
