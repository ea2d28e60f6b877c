#include "client/channel.h"

#include <string>
#include <string_view>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "grpcpp/client_context.h"
#include "grpcpp/create_channel.h"
#include "grpcpp/security/credentials.h"
#include "grpcpp/support/channel_arguments.h"

namespace fleetprof::client {
namespace {

constexpr std::string_view kNobodyThere = "nothing is listening there (connection refused).";

std::shared_ptr<grpc::Channel> Dial(const Endpoint& endpoint) {
  grpc::ChannelArguments arguments;
  // XProf's servers reply with the whole trace in one message.
  arguments.SetMaxReceiveMessageSize(INT32_MAX);
  if (endpoint.same_machine) arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  // We retry calls ourselves, and soon. A shared pool would hand on another channel's wait after a failure.
  arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  arguments.SetInt(GRPC_ARG_INITIAL_RECONNECT_BACKOFF_MS, 100);
  arguments.SetInt(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, 500);
  // Lets the agent encode the next pieces of a trace while we write this one.
  arguments.SetInt(GRPC_ARG_HTTP2_STREAM_LOOKAHEAD_BYTES, 4 << 20);
  return grpc::CreateCustomChannel(endpoint.uri, grpc::InsecureChannelCredentials(), arguments);
}

bool TellsOfABreak(std::string_view message) {
  for (const std::string_view sign : {"Socket closed", "Connection reset", "Broken pipe", "Stream removed"}) {
    if (absl::StrContains(message, sign)) return true;
  }
  return false;
}

std::string ExplainUnavailable(const std::string& message) {
  if (absl::StartsWith(message, "failed to connect")) {
    if (absl::StrContains(message, "Connection refused") || absl::StrContains(message, "No such file")) {
      return std::string(kNobodyThere);
    }
    constexpr std::string_view kCause = "last error: ";
    const size_t cause = message.find(kCause);
    return absl::StrCat("cannot connect (", message.substr(cause == std::string::npos ? 0 : cause + kCause.size()),
                        "). Check that the address is reachable, and that it is an agent's.");
  }
  if (absl::StartsWith(message, "errors resolving") || absl::StartsWith(message, "DNS resolution failed")) {
    return "cannot look up the host's name. Check its spelling.";
  }
  return TellsOfABreak(message) ? absl::StrCat("the connection broke (", message, ").") : message;
}

}  // namespace

Channel::Channel(const Endpoint& endpoint, absl::Duration timeout)
    : grpc_(Dial(endpoint)), same_machine_(endpoint.same_machine), timeout_(timeout) {}

void Channel::SetDeadline(grpc::ClientContext& context, absl::Duration expected) const {
  context.set_deadline(absl::ToChronoTime(absl::Now() + expected + timeout_));
}

absl::Status Channel::Explain(const grpc::Status& status) const {
  const auto code = static_cast<absl::StatusCode>(status.error_code());
  if (code == absl::StatusCode::kUnavailable) return {code, ExplainUnavailable(status.error_message())};
  if (code == absl::StatusCode::kDeadlineExceeded) {
    return {code, absl::StrCat("no answer within ", absl::FormatDuration(timeout_),
                               ". The process may be frozen or out of reach; if it is only slow, raise --timeout.")};
  }
  return {code, status.error_message().empty() ? absl::StatusCodeToString(code) : status.error_message()};
}

bool IsNobodyThere(const absl::Status& status) {
  return absl::IsUnavailable(status) && status.message().ends_with(kNobodyThere);
}

bool IsConnectionBroken(const absl::Status& status) {
  return absl::IsUnavailable(status) && TellsOfABreak(status.message());
}

}  // namespace fleetprof::client
