#include "client/channel.h"

#include <string>
#include <string_view>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "grpcpp/client_context.h"
#include "grpcpp/support/channel_arguments.h"

namespace fleetprof::client {
namespace {

constexpr std::string_view kNobodyThere = "nothing is listening there (connection refused).";

Connection Dial(const Endpoint& endpoint) {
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
  return Connect(endpoint, arguments);
}

bool TellsOfABreak(std::string_view message) {
  for (const std::string_view sign : {"Socket closed", "Connection reset", "Broken pipe", "Stream removed"}) {
    if (absl::StrContains(message, sign)) return true;
  }
  return false;
}

// Why a TLS handshake failed, if trying again cannot help, or "".
std::string ExplainHandshake(std::string_view message) {
  constexpr std::string_view kUntrusted = "certificate verify failed: ";
  if (const size_t cause = message.find(kUntrusted); cause != std::string_view::npos) {
    return absl::StrCat("this client does not trust the agent's certificate (",
                        message.substr(cause + kUntrusted.size()), "). Check --tls-ca.");
  }
  if (absl::StrContains(message, "Hostname Verification Check failed")) {
    return "the agent's certificate is for another name. Say which name to expect with --tls-server-name.";
  }
  if (absl::StrContains(message, "wrong version number")) {
    return "the server there does not speak TLS. Give it a certificate, or use --insecure.";
  }
  return "";
}

// An agent that turns a connection away cannot say why.
std::string_view WhyClosed(bool tls) {
  return tls ? "The agent may require another --tls-cert, have no room for a connection, or have a bad key, which its "
               "stderr would say."
             : "Check that it is an agent's address. The agent may require TLS (--tls-ca), or have no room for a "
               "connection.";
}

std::string ExplainUnavailable(const std::string& message, bool tls) {
  if (absl::StartsWith(message, "failed to connect")) {
    if (absl::StrContains(message, "Connection refused") || absl::StrContains(message, "No such file")) {
      return std::string(kNobodyThere);
    }
    constexpr std::string_view kCause = "last error: ";
    const size_t cause = message.find(kCause);
    const bool was_closed = TellsOfABreak(message) || absl::StrContainsIgnoreCase(message, "handshake read failed") ||
                            absl::StrContains(message, " alert ");
    return absl::StrCat(
        "cannot connect (", message.substr(cause == std::string::npos ? 0 : cause + kCause.size()), "). ",
        was_closed ? WhyClosed(tls) : "Check that the address is reachable, and that it is an agent's.");
  }
  if (absl::StartsWith(message, "errors resolving") || absl::StartsWith(message, "DNS resolution failed")) {
    return "cannot look up the host's name. Check its spelling.";
  }
  return TellsOfABreak(message) ? absl::StrCat("the connection broke (", message, ").") : message;
}

}  // namespace

Channel::Channel(const Endpoint& endpoint, absl::Duration timeout)
    : connection_(Dial(endpoint)), uri_(endpoint.uri), same_machine_(endpoint.same_machine), timeout_(timeout) {}

void Channel::SetDeadline(grpc::ClientContext& context, absl::Duration expected) const {
  context.set_deadline(absl::ToChronoTime(absl::Now() + expected + timeout_));
}

absl::Status Channel::Explain(const grpc::Status& status) const {
  const auto code = static_cast<absl::StatusCode>(status.error_code());
  if (code == absl::StatusCode::kUnavailable) {
    const std::string refusal = ExplainHandshake(status.error_message());
    if (!refusal.empty()) return absl::UnauthenticatedError(refusal);
    return {code, ExplainUnavailable(status.error_message(), connection_.tls)};
  }
  if (code == absl::StatusCode::kUnauthenticated && connection_.token_withheld) {
    return {code,
            "the agent requires a login. The token was not sent, because others could read it on its way. Use TLS "
            "(--tls-ca), or accept that with --insecure."};
  }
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
