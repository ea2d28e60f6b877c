// libservice.so's entry point.

#include <cerrno>
#include <string_view>

#include "absl/log/globals.h"
#include "agent/loader/abi.h"
#include "agent/out_of_memory/survive.h"
#include "local/openssl.h"
#include "local/version.h"
#include "service/server.h"

fleetprof::abi::Serve fleetprof_open_service(const char* version, const fleetprof::abi::ServiceSetup* setup) {
  if (std::string_view(version) != fleetprof::kVersion) return nullptr;
  // gRPC logs whatever a stray connection does, and stderr is the application's.
  absl::SetMinLogLevel(absl::LogSeverityAtLeast::kFatal);
  fleetprof::local::InitOpenSsl();
  // Never shut down, since that could hold up the application's exit.
  static fleetprof::service::Server* server = nullptr;
  const auto open = [&] {
    server = new fleetprof::service::Server(*static_cast<fleetprof::agent::Control*>(setup->control),
                                            {setup->runtime_folder, setup->key, setup->listen},
                                            [warn = setup->warn](const std::string& line) { warn(line.c_str()); });
  };
  if (fleetprof::agent::PrepareToSurvive() && fleetprof::agent::Survives(open))
    return [](int fd) { server->Serve(fd); };
  errno = ENOMEM;
  return nullptr;
}
