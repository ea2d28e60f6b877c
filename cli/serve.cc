#include "cli/serve.h"

#include <unistd.h>

#include <condition_variable>
#include <cstdio>
#include <mutex>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "cli/client_options.h"
#include "cli/credential_options.h"
#include "cli/interrupt.h"
#include "hub/hub.h"
#include "local/settings.h"

namespace fleetprof::cli {
namespace {

constexpr std::string_view kDefaultAddress = "127.0.0.1:9020";

// Reads the options that were given, and keeps the first fault.
class OptionReader {
 public:
  explicit OptionReader(const Arguments& arguments) : arguments_(arguments) {}

  const absl::Status& status() const { return status_; }
  void Require(bool holds, std::string_view message) {
    if (!holds) status_.Update(absl::InvalidArgumentError(message));
  }
  void Refuse(std::string_view name, std::string_view why) {
    Require(false, absl::StrCat(name, " ", ShellWord(arguments_.Get(name)), ": ", why));
  }
  void Needs(std::string_view name, std::string_view other) {
    Require(!arguments_.Has(name) || arguments_.Has(other), absl::StrCat(name, " needs ", other));
  }

  std::optional<uint64_t> Size(std::string_view name) {
    if (!arguments_.Has(name)) return std::nullopt;
    const local::Parsed<uint64_t> size = local::ParseSize(arguments_.Get(name));
    if (!size || size.value == 0) Refuse(name, size ? "it must be above zero" : size.error);
    return size.value;
  }

  // Also in days.
  std::optional<absl::Duration> Time(std::string_view name) {
    if (!arguments_.Has(name)) return std::nullopt;
    std::string text = arguments_.Get(name);
    const bool in_days = text.ends_with('d') && text.find_first_not_of("0123456789.") == text.size() - 1;
    if (in_days) text.back() = 'h';
    const local::Parsed<int64_t> time = local::ParseDuration(text);
    if (!time || time.value == 0) Refuse(name, "not a time with a unit, such as 30s, 10m or 14d");
    return absl::Nanoseconds(time.value) * (in_days ? 24 : 1);
  }

 private:
  const Arguments& arguments_;
  absl::Status status_;
};

void ReadLogins(const Arguments& arguments, OptionReader& reader, hub::AccessRules& rules) {
  if (arguments.Has("--tokens")) {
    const auto tokens = hub::TokenFile::Open(arguments.Get("--tokens"));
    if (!tokens.ok()) reader.Refuse("--tokens", tokens.status().message());
    if (tokens.ok()) rules.tokens = *tokens;
  }
  rules.proxy_header = absl::AsciiStrToLower(arguments.Get("--proxy-header"));
  rules.operators = arguments.All("--operator");
  const std::vector<std::string> loopback = {"127.0.0.0/8", "::1"};
  for (const std::string& text : arguments.Has("--proxy-from") ? arguments.All("--proxy-from") : loopback) {
    const std::optional<hub::Network> network = hub::Network::Parse(text);
    reader.Require(network.has_value(),
                   absl::StrCat("--proxy-from ", ShellWord(text), ": not an IP address or network"));
    if (network) rules.proxies.push_back(*network);
  }
  reader.Needs("--operator", "--proxy-header");
  reader.Needs("--proxy-from", "--proxy-header");
}

// Returns the URL at which to open the hub.
std::string ReadAccess(const Arguments& arguments, OptionReader& reader, hub::HubOptions& options) {
  hub::AccessRules& rules = options.access;
  ReadLogins(arguments, reader, rules);
  if (arguments.Has("--url")) {
    const absl::StatusOr<hub::PublicUrl> url = hub::PublicUrl::Parse(arguments.Get("--url"));
    if (!url.ok()) reader.Refuse("--url", url.status().message());
    if (url.ok()) rules.url = *url;
  }
  for (const std::string& host : arguments.All("--allow-host")) rules.hosts.push_back(absl::AsciiStrToLower(host));
  reader.Needs("--https-cert", "--https-key");
  reader.Needs("--https-key", "--https-cert");
  options.http.certificate = arguments.Get("--https-cert");
  options.http.key = arguments.Get("--https-key");
  const bool own_tls = !options.http.certificate.empty();
  rules.https = own_tls || (rules.url && rules.url->https);

  const auto address = local::ParseListenAddress(arguments.Get("--listen", kDefaultAddress));
  if (!address) return reader.Refuse("--listen", address.error), "";
  const std::string_view text = address.value.text;
  const size_t colon = text.rfind(':');
  options.http.ip = absl::StripSuffix(absl::StripPrefix(text.substr(0, colon), "["), "]");
  options.http.port = std::stoi(std::string(text.substr(colon + 1)));
  const bool exposed = !address.value.loopback || (rules.url && !rules.url->IsLoopback());
  reader.Require(rules.needs_login() || (!exposed && rules.hosts.empty()),
                 "beyond loopback the hub needs a login: give --tokens or --proxy-header. Or keep it on loopback, and "
                 "reach it through an SSH tunnel or kubectl port-forward");
  reader.Require(!exposed || rules.https,
                 "beyond loopback the hub needs TLS: give --https-cert and --https-key, or the https:// --url of a "
                 "proxy that has it");
  if (!rules.url) return absl::StrCat(own_tls ? "https://" : "http://", text, "/");
  return absl::StrCat(rules.url->origin, "/", absl::StrJoin(rules.url->prefix, "/"),
                      rules.url->prefix.empty() ? "" : "/");
}

void ReadSchedule(const Arguments& arguments, OptionReader& reader, client::SessionOptions session,
                  hub::HubOptions& options) {
  for (const std::string_view name : {"--sample", "--duration", "--sources"}) reader.Needs(name, "--every");
  reader.Needs("--every", "TARGET");
  const std::optional<absl::Duration> period = reader.Time("--every");
  if (!period) return;
  if (!arguments.Has("--duration")) session.duration = absl::Seconds(2);
  hub::Schedule& schedule = options.schedule.emplace(hub::Schedule{.period = *period, .session = std::move(session)});
  if (!absl::SimpleAtoi(arguments.Get("--sample", "1"), &schedule.sample) || schedule.sample == 0)
    reader.Refuse("--sample", "not a whole number above zero");
  reader.Require(*period > schedule.session.duration, "--every must be longer than --duration, which is 2s by default");
}

std::filesystem::path DefaultCache() {
  for (const auto& [variable, below] :
       {std::pair("XDG_CACHE_HOME", "fleetprof/hub"), {"HOME", ".cache/fleetprof/hub"}}) {
    const char* folder = local::GetVariable(variable);
    if (folder != nullptr && access(folder, W_OK) == 0) return std::filesystem::path(folder) / below;
  }
  std::error_code ignored;
  return std::filesystem::temp_directory_path(ignored) / absl::StrCat("fleetprof-hub-", geteuid());
}

void Say(std::string_view line) {
  PrintLine(line);
  std::fflush(stdout);
}

int Serve(const Arguments& arguments) {
  const absl::StatusOr<ClientRequest> request = ReadClientRequest(arguments);
  if (!request.ok()) return UsageError("serve", request.status().message());
  if (const absl::Status last = CheckTargetsLast(arguments); !last.ok()) return UsageError("serve", last.message());
  OptionReader reader(arguments);
  hub::HubOptions options = {.logdir = arguments.Get("--logdir"),
                             .discovery = {.targets = arguments.All("TARGET"), .find = {.timeout = request->timeout}},
                             .watch = !arguments.Has("--no-watch"),
                             .retention = {reader.Time("--keep-age"), reader.Size("--keep-size")},
                             .cache = arguments.Get("--cache", DefaultCache().native()),
                             .say = Say};
  options.discovery.interval = reader.Time("--refresh").value_or(options.discovery.interval);
  options.cache_bytes = reader.Size("--cache-size").value_or(options.cache_bytes);
  options.max_upload_bytes = reader.Size("--max-upload").value_or(options.max_upload_bytes);
  ReadSchedule(arguments, reader, request->session, options);
  const std::string url = ReadAccess(arguments, reader, options);
  if (!reader.status().ok()) return UsageError("serve", reader.status().message());

  const Interrupt interrupt;
  const absl::StatusOr<std::unique_ptr<hub::Hub>> hub = hub::Hub::Start(std::move(options));
  if (!hub.ok()) return Fail(hub.status());
  Say("The hub is at " + url);
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any().wait(lock, interrupt.token(), [] { return false; });
  return kExitDone;
}

std::vector<Option> ServeOptions() {
  std::vector<Option> options = {
      {.name = "TARGET", .help = "What may be captured", .repeated = true},
      {.name = "--logdir", .value = "DIR", .help = "Where the runs are: a folder or s3://", .required = true},
      {"--listen", "ADDR", absl::StrCat("The address of the page (default ", kDefaultAddress, ")")},
      {"--url", "URL", "Where browsers find it, with any path prefix"},
      {.name = "--allow-host", .value = "NAME", .help = "A further host name of the hub", .repeated = true},
      {"--https-cert", "FILE", "Serve HTTPS with this PEM certificate"},
      {"--https-key", "FILE", "Its key"},
      {"--tokens", "FILE", "Logins: lines of 'viewer NAME TOKEN' or 'operator NAME TOKEN'"},
      {"--proxy-header", "NAME", "Logins: the header in which an authenticating proxy names the user"},
      {.name = "--proxy-from", .value = "NET", .help = "Believe it from here (default: loopback)", .repeated = true},
      {.name = "--operator", .value = "USER", .help = "A user of the proxy who may act; * for all", .repeated = true},
      {"--no-watch", "", "Do not watch for triggers, and so leave idle agents asleep"},
      {"--every", "TIME", "Capture a sample of the fleet this often"},
      {"--sample", "N", "Processes in each of those captures (default 1)"},
      {"--duration", "TIME", "Their length (default 2s)"},
      {"--sources", "A,B", "Their sources (default: the cheap ones)"},
      {"--keep-age", "TIME", "Remove fleetprof's own unpinned runs at this age, such as 14d"},
      {"--keep-size", "SIZE", "Remove the oldest of them while they take more than this"},
      {"--max-upload", "SIZE", "The largest file that may be uploaded (default 4GiB)"},
      {"--cache", "DIR", "Where indexes are kept (default ~/.cache/fleetprof/hub)"},
      {"--cache-size", "SIZE", "How much of them (default 20GiB)"},
      {"--refresh", "TIME", "How often to ask the fleet while somebody is looking (default 3s)"},
      {"--timeout", "TIME", "How long to wait for any one answer of an agent (default 30s)"}};
  for (Option& option : CredentialOptionGroup()) options.push_back(std::move(option));
  return options;
}

}  // namespace

Command ServeCommand() {
  return {.name = "serve",
          .summary = "Run the hub: a web page that captures on demand and shows runs of any size",
          .details = TargetHelp() +
                     "With no TARGET it only shows the logdir. Beyond loopback it needs a login and TLS.\n"
                     "Ctrl-C saves the captures in progress, and stops it.\n",
          .examples =
              {"fleetprof serve local --logdir logs",
               "fleetprof serve @fleet.txt --logdir logs --every 1h --sample 4 --keep-age 14d",
               "fleetprof serve --logdir logs --listen 0.0.0.0:9020 --tokens users.txt --url https://example.com/hub"},
          .options = ServeOptions(),
          .run = Serve};
}

}  // namespace fleetprof::cli
