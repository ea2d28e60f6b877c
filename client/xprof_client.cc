#include "client/xprof_client.h"

#include <fstream>
#include <system_error>
#include <thread>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "client/agent_client.h"
#include "proto/profiler_service.grpc.pb.h"
#include "trace/utf8.h"

namespace fleetprof::client {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kDroppedStem = "trace";

absl::Status Terminate(const Channel& channel, const std::string& session_id) {
  grpc::ClientContext context;
  channel.SetDeadline(context);
  tensorflow::TerminateRequest request;
  request.set_session_id(session_id);
  tensorflow::TerminateResponse response;
  return channel.Explain(tensorflow::ProfilerService::Stub(channel.grpc()).Terminate(&context, request, &response));
}

tensorflow::ProfileRequest MakeRequest(const XprofOptions& options, const fs::path& root, const std::string& id) {
  const uint64_t milliseconds = absl::ToInt64Milliseconds(absl::Ceil(options.duration, absl::Milliseconds(1)));
  tensorflow::ProfileRequest request;
  request.set_duration_ms(milliseconds);
  request.set_emit_xspace(true);
  request.set_repository_root(trace::ToUtf8(root.native()));
  request.set_session_id(id);
  request.set_host_name(kDroppedStem);
  // With a version, a level that is not set means off.
  tensorflow::ProfileOptions* tracers = request.mutable_opts();
  tracers->set_version(1);
  tracers->set_duration_ms(milliseconds);
  tracers->set_host_tracer_level(2);
  tracers->set_device_tracer_level(1);
  tracers->set_python_tracer_level(options.python_calls ? 1 : 0);
  tracers->set_include_dataset_ops(true);
  tracers->set_enable_hlo_proto(true);
  return request;
}

// False if the file is not there to be read.
bool ReadWhole(const fs::path& path, std::string& bytes) {
  std::error_code error;
  const uintmax_t size = fs::file_size(path, error);
  if (error || size > INT32_MAX) return false;
  bytes.resize(size);
  return std::ifstream(path, std::ios::binary).read(bytes.data(), static_cast<std::streamsize>(size)).good();
}

}  // namespace

absl::Status XprofOnlyCaptures() {
  return absl::UnimplementedError(
      "this is XProf's own server, which only records for a set time. Use `fleetprof capture` with --duration.");
}

absl::StatusOr<XprofTrace> ProfileXprofServer(const Channel& channel, const XprofOptions& options,
                                              const std::stop_token& finish_now) {
  // The server remembers every id that was terminated, and would cut short a capture that used one again.
  const std::string id = NewSessionId();
  std::error_code ignored;
  const fs::path root = fs::absolute(options.drop_folder / (".incoming-" + id), ignored);
  const fs::path dropped = root / id / absl::StrCat(kDroppedStem, ".xplane.pb");
  // Made here, so that the file can be removed even if another user writes it.
  fs::create_directories(dropped.parent_path(), ignored);
  const absl::Cleanup remove_root = [&] { fs::remove_all(root, ignored); };

  grpc::ClientContext context;
  channel.SetDeadline(context, options.duration);
  tensorflow::ProfileResponse response;
  std::jthread terminator;  // Whoever asks us to finish must not wait for this server.
  const std::stop_callback finish(finish_now,
                                  [&] { terminator = std::jthread([&] { Terminate(channel, id).IgnoreError(); }); });
  const grpc::Status called =
      tensorflow::ProfilerService::Stub(channel.grpc()).Profile(&context, MakeRequest(options, root, id), &response);
  if (called.error_code() == grpc::INTERNAL) {
    return absl::InternalError(absl::StrCat("XProf's server gave no trace (", called.error_message(),
                                            "). If another capture is running there, try again when it ends."));
  }
  if (!called.ok()) return channel.Explain(called);

  XprofTrace trace{.xspace = std::move(*response.mutable_xspace()), .empty = response.empty_trace()};
  for (tensorflow::ProfileToolData& tool : *response.mutable_tool_data()) {
    if (trace.xspace.empty() && tool.name() == "xplane.pb") trace.xspace = std::move(*tool.mutable_data());
  }
  if (!trace.xspace.empty() || ReadWhole(dropped, trace.xspace)) return trace;
  if (trace.empty) return XprofTrace{.empty = true};
  return absl::FailedPreconditionError(
      absl::StrCat("this server does not send its trace, but wrote it on its own machine, as ", dropped.native(),
                   ". Copy it from there, or use a logdir that both machines share."));
}

}  // namespace fleetprof::client
