// The target `targets`: the texts by which the client finds processes and is told what to do with them.
//
// An input's first byte says which text the rest is. Nothing is resolved or dialled.

#include "absl/strings/str_cat.h"
#include "client/discovery/yaml.h"
#include "client/store/xml.h"
#include "client/target.h"
#include "local/trigger_rule.h"
#include "local/values.h"
#include "nlohmann/json.hpp"
#include "tests/fuzz/target.h"

namespace fleetprof::fuzz {
namespace {

bool ReadTargets(const std::string& word) {
  const absl::StatusOr<std::vector<client::Target>> targets = client::ParseTargets({word});
  if (!targets.ok()) {
    MustNameACause(targets.status());
    return FUZZ_CHECK(absl::IsInvalidArgument(targets.status())), false;
  }
  FUZZ_CHECK(!targets->empty());
  for (const client::Target& target : {targets->front(), targets->back()}) {
    using Kind = client::Target::Kind;
    const bool has_port = target.kind == Kind::kAddress || target.kind == Kind::kDns || target.kind == Kind::kSlurm;
    FUZZ_CHECK(!has_port || (target.port > 0 && target.port <= 65535 && !target.host.empty()), target.text);
    FUZZ_CHECK(target.host.find('\0') == std::string::npos, target.text);
    // Messages name a target by its text, which must mean the same when it is typed in. A host may be called "pid".
    const bool is_ambiguous =
        target.host == "pid" || target.host == "dns" || target.host == "slurm" || target.host == "k8s";
    FUZZ_CHECK(is_ambiguous ||
                   client::ParseTargets({target.text}).value_or(std::vector<client::Target>()) == std::vector{target},
               target.text);
  }
  return true;
}

bool ReadYaml(std::string_view text) {
  const absl::StatusOr<nlohmann::json> json = client::ParseYaml(text);
  if (!json.ok()) MustNameACause(json.status());
  return json.ok();
}

bool ReadXml(std::string_view text) {
  size_t bytes = 0;
  for (const std::string_view element : client::XmlElements(text, "Contents")) {
    bytes += element.size();
    FUZZ_CHECK(client::XmlText(element, "Key").size() <= element.size());
  }
  FUZZ_CHECK(bytes <= text.size());
  FUZZ_CHECK(client::XmlText(absl::StrCat("<a>", client::XmlEscape(text), "</a>"), "a") == text);
  return bytes > 0;
}

bool ReadSetting(std::string_view text) {
  const local::Parsed<std::vector<std::string>> rules = local::SplitTriggerRules(text);
  for (const std::string& spelt : rules.value) {
    const local::Parsed<local::TriggerRule> rule = local::ParseTriggerRule(spelt);
    FUZZ_CHECK(rule && rule.value.text == spelt && (rule.value.ns > 0 || rule.value.times >= 1), spelt);
  }
  const local::Parsed<int64_t> duration = local::ParseDuration(text);
  FUZZ_CHECK(!duration || duration.value >= 0, text);
  const local::Parsed<double> share = local::ParseShare(text);
  FUZZ_CHECK(!share || (share.value >= 0 && share.value <= 1), text);
  const std::array accepted = {bool(rules),
                               bool(duration),
                               bool(share),
                               bool(local::ParseSize(text)),
                               bool(local::ParseLabels(text)),
                               bool(local::ParseListenAddress(text))};
  return std::ranges::count(accepted, true) > 0;
}

bool Run(std::string_view input) {
  const std::string_view text = input.substr(input.empty() ? 0 : 1);
  if (input.starts_with('F')) return ReadTargets("@" + WriteScratch("hosts", text).native());
  if (input.starts_with('Y')) return ReadYaml(text);
  if (input.starts_with('X')) return ReadXml(text);
  if (input.starts_with('S')) return ReadSetting(text);
  // No input may name a file of this machine.
  return !text.starts_with('@') && ReadTargets(std::string(text));
}

std::vector<std::string> Seeds() {
  return {"Wgpu[08-10,3],r[1-2]n[1-2].dc:9012",
          "W[::1]:9012",
          "Wslurm:gpu[1-4]:1",
          "F\xEF\xBB\xBF# the fleet\r\nlocal pid:7 :1 dns:llm.svc:2 slurm:47_1.0\nk8s:prod/app in (a, b)\n",
          std::string("F\xFF\xFE"
                      "a\0:\0"
                      "1\0",
                      9),
          "Ybase: &b {server: 'x', n: ~}\nclusters:\n- name: a\n  cluster:\n    <<: *b\n    data: |\n      12\n",
          ("X<R><Contents><Key>a&amp;&#233;&#x20AC;</Key></Contents><Contents /><Contents "
           "a=\"1\"><Key>b</Key></Contents></R>"),
          "Sstep>3x+100ms, gloo:a,b*>30s:open",
          "S1.5s",
          "S256MiB",
          "S2%",
          "Steam=search,tier=1",
          "S[::1]:9012"};
}

}  // namespace

const Target kTargets = {"targets", Spelling::kText, Seeds, Run};

}  // namespace fleetprof::fuzz
