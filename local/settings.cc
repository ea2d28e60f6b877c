#include "local/settings.h"

#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "local/trigger_rule.h"

namespace fleetprof::local {
namespace {

Parsed<int64_t> ParseLimit(std::string_view text) {
  constexpr int64_t kYearNs = 365LL * 86400 * 1'000'000'000;
  Parsed<int64_t> limit = ParseDuration(text);
  if (limit && (limit.value == 0 || limit.value > kYearNs)) limit.error = "it must be above zero and under a year";
  return limit;
}

Parsed<uint64_t> ParseRequestSize(std::string_view text) {
  Parsed<uint64_t> size = ParseSize(text);
  if (size && (size.value < (4 << 10) || size.value > (64 << 20))) size.error = "it must be between 4 KiB and 64 MiB";
  return size;
}

Parsed<int64_t> ParseCount(std::string_view text) {
  Parsed<int64_t> count = ParseWhole(text);
  if (count && (count.value == 0 || count.value > 100'000)) count.error = "it must be from 1 to 100000";
  return count;
}

// A mistake here closes the port, because a default would leave it more open than its owner meant.
std::string WhyNotListen(const Settings& settings, bool names_clients) {
  const Access& access = settings.access;
  if (access.tls_cert.empty() && (!access.tls_key.empty() || !access.tls_ca.empty())) {
    return "TLS needs the agent's own certificate, in --tls-cert (FLEETPROF_TLS_CERT)";
  }
  if (names_clients && access.tls_clients.empty()) return "--tls-clients (FLEETPROF_TLS_CLIENTS) names nobody";
  if (names_clients && access.tls_ca.empty()) {
    return "clients' names can be checked only with an authority, in --tls-ca (FLEETPROF_TLS_CA)";
  }
  const bool encrypts = !access.tls_cert.empty();
  const bool logs_in = !access.tls_ca.empty() || !access.token_file.empty();
  if (settings.listen->loopback || settings.insecure || (encrypts && logs_in)) return "";
  return std::string("other machines could connect, with ") +
         (encrypts ? "no login. Add --token-file or --tls-ca"
          : logs_in
              ? "no encryption. Add --tls-cert"
              : "no encryption and no login. Use a loopback address, or --tls-cert with --token-file or --tls-ca") +
         ", or accept that with --insecure (FLEETPROF_INSECURE=1)";
}

Parsed<std::string> ParseRunName(std::string_view text) {
  if (text.find('/') != std::string_view::npos || text.starts_with('.') || text.size() > 200) {
    return {.error = "a run's name is one folder name of up to 200 bytes, with no slash and no leading dot"};
  }
  return {std::string(text)};
}

}  // namespace

Parsed<int64_t> ParseTriggerTime(std::string_view text) {
  Parsed<int64_t> time = ParseDuration(text == "0" ? "0s" : text);
  if (time && time.value > kLongestTriggerTime) time.error = "it must be a day at most";
  return time;
}

const char* GetVariable(const char* name) {
  const size_t size = std::strlen(name);
  for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry) {
    if (std::strncmp(*entry, name, size) == 0 && (*entry)[size] == '=') return *entry + size + 1;
  }
  return nullptr;
}

Settings ReadSettings(const VariableLookup& lookup) {
  Settings settings;
  const auto text = [&](const char* name) -> std::string {
    const char* value = lookup(name);
    return value != nullptr ? value : "";
  };
  const auto read = [&](const char* name, auto parse, auto& member) {
    const std::string value = text(name);
    if (value.empty()) return;
    if (auto parsed = parse(value)) {
      member = std::move(parsed.value);
    } else {
      settings.problems.push_back(std::string(name) + "=" + value + " is ignored: " + parsed.error + ".");
    }
  };
  read("FLEETPROF_LISTEN", ParseListenAddress, settings.listen);
  read("FLEETPROF_INSECURE", ParseSwitch, settings.insecure);
  read("FLEETPROF_RUN", ParseRunName, settings.run);
  read("FLEETPROF_OUTPUT_PID", ParseWhole, settings.output_pid);
  read("FLEETPROF_BUFFER", ParseBuffer, settings.buffer);
  read("FLEETPROF_FLIGHT_RECORDER", ParseRingSize, settings.flight_recorder);
  read("FLEETPROF_TRIGGER", SplitTriggerRules, settings.trigger.rules);
  read("FLEETPROF_TRIGGER_BEFORE", ParseTriggerTime, settings.trigger.before);
  read("FLEETPROF_TRIGGER_AFTER", ParseTriggerTime, settings.trigger.after);
  read("FLEETPROF_TRIGGER_INTERVAL", ParseTriggerTime, settings.trigger.interval);
  read("FLEETPROF_OVERHEAD_LIMIT", ParseShare, settings.overhead_limit);
  read("FLEETPROF_SHAPES", ParseSwitch, settings.shapes);
  read("FLEETPROF_LIGHT", ParseSwitch, settings.light);
  read("FLEETPROF_CUPTI_FINALIZE", ParseSwitch, settings.cupti_finalize);
  read("FLEETPROF_CUPTI_DEVICE_MEMORY", ParseBuffer, settings.cupti_device_memory);
  read("FLEETPROF_LABELS", ParseLabels, settings.labels);
  read("FLEETPROF_TIME_LIMIT", ParseLimit, settings.time_limit);
  read("FLEETPROF_KEEP", ParseLimit, settings.keep);
  read("FLEETPROF_FOLLOW_FORK", ParseSwitch, settings.follow_fork);
  read("FLEETPROF_MONOTONIC_CLOCK", ParseSwitch, settings.monotonic_clock);
  read("FLEETPROF_INJECT_NVTX", ParseSwitch, settings.inject_nvtx);
  read("FLEETPROF_INJECT_OPENCL", ParseSwitch, settings.inject_opencl);
  settings.plugins = SplitList(text("FLEETPROF_PLUGINS"));
  if (constexpr size_t kMost = kSourceCount - static_cast<size_t>(SourceId::kFirstPlugin);
      settings.plugins.size() > kMost) {
    settings.problems.push_back("FLEETPROF_PLUGINS has room for " + std::to_string(kMost) + " plug-ins, so " +
                                settings.plugins[kMost] + " and any after it are ignored.");
    settings.plugins.resize(kMost);
  }
  settings.output = text("FLEETPROF_OUTPUT");
  settings.sources = SplitList(text("FLEETPROF_SOURCES"));
  settings.step_scope = text("FLEETPROF_STEP_SCOPE");
  settings.job = text("FLEETPROF_JOB");

  Limits& limits = settings.limits;
  limits.max_buffer = std::max(limits.max_buffer, settings.buffer.value_or(0));
  read("FLEETPROF_MAX_BUFFER", ParseBuffer, limits.max_buffer);
  read("FLEETPROF_MAX_REQUEST", ParseRequestSize, limits.max_request);
  read("FLEETPROF_MAX_CONNECTIONS", ParseCount, limits.max_connections);
  read("FLEETPROF_MAX_CALLS", ParseCount, limits.max_calls);
  if (settings.buffer > limits.max_buffer) {
    settings.problems.push_back("FLEETPROF_BUFFER is lowered to FLEETPROF_MAX_BUFFER, " +
                                FormatSize(limits.max_buffer) + ".");
  }
  if (settings.buffer.value_or(kDefaultBufferBytes) > limits.max_buffer) settings.buffer = limits.max_buffer;

  Access& access = settings.access;
  access = {.tls_cert = text("FLEETPROF_TLS_CERT"),
            .tls_key = text("FLEETPROF_TLS_KEY"),
            .tls_ca = text("FLEETPROF_TLS_CA"),
            .tls_clients = SplitList(text("FLEETPROF_TLS_CLIENTS")),
            .token_file = text("FLEETPROF_TOKEN_FILE")};
  if (access.tls_key.empty()) access.tls_key = access.tls_cert;
  read("FLEETPROF_TRUST_LOOPBACK", ParseSwitch, access.trust_loopback);
  if (settings.listen) settings.why_not_listening = WhyNotListen(settings, !text("FLEETPROF_TLS_CLIENTS").empty());
  if (!settings.why_not_listening.empty()) {
    settings.problems.push_back("not listening on " + settings.listen->text + ": " + settings.why_not_listening + ".");
    settings.listen.reset();
  }
  if (const Parsed<std::vector<std::string>> sources = ExpandSources(settings.sources); !sources) {
    settings.problems.push_back("FLEETPROF_SOURCES is ignored: " + sources.error + ".");
    settings.sources.clear();
  }
  return settings;
}

}  // namespace fleetprof::local
