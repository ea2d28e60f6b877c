#include "client/target.h"

#include <arpa/inet.h>

#include <algorithm>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "client/discovery/address.h"
#include "client/discovery/host_list.h"
#include "client/discovery/slurm.h"
#include "local/text_file.h"

namespace fleetprof::client {
namespace {

using Targets = absl::StatusOr<std::vector<Target>>;

constexpr std::string_view kForms =
    "write HOST:PORT, [IPV6]:PORT, pid:N, local, dns:NAME:PORT, slurm:JOB, k8s:NAMESPACE/SELECTOR or @FILE";
constexpr std::string_view kPorts = "a port is a number from 1 to 65535";

absl::Status NotATarget(std::string_view word, std::string_view advice) {
  return absl::InvalidArgumentError(absl::StrCat("'", word.substr(0, 200), "' is not a target: ", advice));
}

absl::Status TooManyTargets() {
  return absl::InvalidArgumentError(absl::StrCat("there are over ", kMaxHosts, " targets"));
}

Targets ParseAddresses(std::string_view word) {
  const size_t colon = word.rfind(':');
  if (colon == std::string_view::npos) return NotATarget(word, kForms);
  const std::string_view host = word.substr(0, colon);
  Target target{.text = std::string(word), .host = std::string(host), .port = ParsePort(word.substr(colon + 1))};
  std::vector<Target> targets;
  if (host.starts_with('[') && host.ends_with(']')) {
    target.host = host.substr(1, host.size() - 2);
    if (in6_addr address{}; inet_pton(AF_INET6, target.host.c_str(), &address) != 1) return NotATarget(word, kForms);
  } else if (host.empty()) {
    target.host = "127.0.0.1";
  } else if (!IsHostName(host)) {
    if (host.find_first_of("[,") == std::string_view::npos) return NotATarget(word, kForms);
    const absl::StatusOr<std::vector<std::string>> hosts = ExpandHostList(host);
    if (!hosts.ok()) return NotATarget(word, hosts.status().message());
    for (const std::string& name : *hosts) {
      targets.push_back({.text = absl::StrCat(name, ":", target.port), .host = name, .port = target.port});
    }
  }
  if (target.port == 0) return NotATarget(word, kPorts);
  if (targets.empty()) targets.push_back(std::move(target));
  return targets;
}

Targets ParseDns(std::string_view word, std::string_view rest) {
  const size_t colon = rest.rfind(':');
  const std::string_view name = rest.substr(0, colon);
  if (colon == std::string_view::npos || name.empty() || !IsHostName(name)) {
    return NotATarget(word, "write dns:NAME:PORT, as in dns:llm.prod.svc:9012");
  }
  const int port = ParsePort(rest.substr(colon + 1));
  if (port == 0) return NotATarget(word, kPorts);
  return std::vector<Target>{{Target::Kind::kDns, std::string(word), std::string(name), port}};
}

Targets ParseSlurm(std::string_view word, std::string_view rest) {
  const size_t colon = rest.rfind(':');
  const std::string_view what = rest.substr(0, colon);
  const int port = colon == std::string_view::npos ? kDefaultPort : ParsePort(rest.substr(colon + 1));
  if (port == 0) return NotATarget(word, kPorts);
  if (what.empty()) return NotATarget(word, "write slurm:JOB or slurm:HOSTS, as in slurm:4711 or slurm:gpu[01-16]");
  if (!IsSlurmJob(what)) {
    if (const absl::Status listed = CheckHostList(what); !listed.ok()) return NotATarget(word, listed.message());
  }
  return std::vector<Target>{{Target::Kind::kSlurm, std::string(word), std::string(what), port}};
}

// The selector's grammar is left to the cluster, which explains its mistakes.
Targets ParseKubernetes(std::string_view word, std::string_view rest) {
  const size_t slash = rest.find('/');
  const std::string_view space = rest.substr(0, slash);
  const auto is_plain = [](char c) { return absl::ascii_islower(c) || absl::ascii_isdigit(c) || c == '-'; };
  if (rest.empty() || (space != "*" && !std::ranges::all_of(space, is_plain))) {
    return NotATarget(word, "write k8s:NAMESPACE/SELECTOR, as in k8s:prod/app=llm");
  }
  return std::vector<Target>{{.kind = Target::Kind::kKubernetes,
                              .text = std::string(word),
                              .host = std::string(space),
                              .selector = slash == std::string_view::npos ? "" : std::string(rest.substr(slash + 1))}};
}

Targets ParseWord(std::string_view word) {
  // Whatever takes a C string would see only the start of it.
  if (absl::StrContains(word, '\0')) return NotATarget(word.substr(0, word.find('\0')), "a zero byte follows it");
  std::string_view rest = word;
  if (word == "local") return std::vector<Target>{{Target::Kind::kLocal, "local"}};
  if (absl::ConsumePrefix(&rest, "dns:")) return ParseDns(word, rest);
  if (absl::ConsumePrefix(&rest, "slurm:")) return ParseSlurm(word, rest);
  if (absl::ConsumePrefix(&rest, "k8s:")) return ParseKubernetes(word, rest);
  if (absl::ConsumePrefix(&rest, "pid:")) {
    const int pid = ParsePositive(rest, INT32_MAX);
    if (pid == 0) return NotATarget(word, "a process id must follow pid:, as in pid:4711");
    return std::vector<Target>{{.kind = Target::Kind::kPid, .text = std::string(word), .pid = pid}};
  }
  if (word.size() <= 10 && ParsePositive(word, INT32_MAX) != 0) {
    return NotATarget(word, absl::StrCat("write pid:", word, " for a process, or localhost:", word, " for a port"));
  }
  return ParseAddresses(word);
}

// A selector may have spaces in it, so it takes the rest of its line.
std::string_view TakeWord(std::string_view& line) {
  const std::string_view word = line.substr(0, line.starts_with("k8s:") ? line.size() : line.find_first_of(" \t"));
  line = absl::StripLeadingAsciiWhitespace(line.substr(word.size()));
  return word;
}

Targets ReadTargetFile(const std::string& path) {
  absl::StatusOr<std::string> text = local::ReadTextFile(path, /*may_wait=*/true, /*max_mib=*/64);
  if (!text.ok()) return absl::InvalidArgumentError(text.status().message());
  // A space that does not break comes with text that was copied from a page. A mark remains where files were joined.
  absl::StrReplaceAll({{"\xC2\xA0", " "}, {"\xEF\xBB\xBF", ""}}, &*text);
  std::vector<Target> targets;
  int number = 0;
  for (std::string_view line : absl::StrSplit(*text, '\n')) {
    ++number;
    for (line = absl::StripAsciiWhitespace(line.substr(0, line.find('#'))); !line.empty();) {
      const std::string_view word = TakeWord(line);
      Targets parsed = word.starts_with('@') ? NotATarget(word, "a file cannot name another file") : ParseWord(word);
      if (parsed.ok() && targets.size() + parsed->size() > kMaxHosts) parsed = TooManyTargets();
      if (!parsed.ok())
        return absl::InvalidArgumentError(absl::StrCat(path, ":", number, ": ", parsed.status().message()));
      std::ranges::move(*parsed, std::back_inserter(targets));
    }
  }
  if (targets.empty()) return absl::InvalidArgumentError(absl::StrCat("there are no targets in ", path));
  return targets;
}

}  // namespace

absl::StatusOr<std::vector<Target>> ParseTargets(const std::vector<std::string>& words) {
  std::vector<Target> targets;
  std::set<std::string> seen;
  for (const std::string& word : words) {
    Targets parsed = word.starts_with('@') ? ReadTargetFile(word.substr(1)) : ParseWord(word);
    if (!parsed.ok()) return parsed;
    for (Target& target : *parsed) {
      if (seen.insert(target.text).second) targets.push_back(std::move(target));
    }
    if (targets.size() > kMaxHosts) return TooManyTargets();
  }
  return targets;
}

}  // namespace fleetprof::client
