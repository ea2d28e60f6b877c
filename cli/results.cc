#include "cli/results.h"

#include <algorithm>
#include <array>
#include <map>
#include <optional>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/time/clock.h"
#include "cli/fleet_table.h"
#include "client/store/store.h"
#include "local/values.h"
#include "nlohmann/json.hpp"
#include "trace/fleet_json.h"
#include "trace/report_json.h"
#include "trace/threads_report.h"

namespace fleetprof::cli {
namespace {

using Json = nlohmann::ordered_json;
using client::Result;
using State = client::SessionInfo::State;

std::string Sentence(std::string_view text) { return absl::StrCat(text, text.ends_with('.') ? "" : "."); }

std::vector<std::string> Warnings(const Result& result) {
  std::vector<std::string> warnings = result.report ? result.report->warnings : std::vector<std::string>();
  warnings.insert(warnings.end(), result.warnings.begin(), result.warnings.end());
  return warnings;
}

// A launcher or a shell beside the workers, whose warnings would only say why it is empty.
bool IsBystander(const Result& result) {
  return result.report && result.report->delivered() == 0 && LostEvents(*result.report) == 0U &&
         !MayHang(*result.report) && std::ranges::none_of(result.report->sources, [](const auto& source) {
           return source.state == trace::SourceState::kFailed;
         });
}

std::string CollectLine(std::string_view target, const ClientRequest& request) {
  return absl::StrCat("fleetprof collect ", target, " --logdir ",
                      request.logdir.empty() ? "logs" : ShellWord(request.logdir), request.credential_words);
}

std::string ErrorText(const Result& result, const ClientRequest& request) {
  std::string cause = Sentence(result.error.message());
  // Only the target brings back what discovery knew.
  const std::string target = ShellWord(result.process.labels.empty() ? result.process.endpoint : result.process.target);
  if (result.collectable && result.report) {
    return absl::StrCat(cause, " The agent keeps the trace: once that is mended, run `", CollectLine(target, request),
                        "`.");
  }
  if (result.collectable) {
    return absl::StrCat(cause, " The session ends by itself, and `", CollectLine(target, request),
                        "` can then save it.");
  }
  const bool uncollected = result.process.agent && !result.session && absl::IsFailedPrecondition(result.error);
  if (uncollected && !absl::StrContains(cause, "--force")) {
    return absl::StrCat(cause, " Save it with `", CollectLine(target, request), "`, or discard it with --force.");
  }
  return cause;
}

std::string DescribeReport(const trace::CaptureReport& report) {
  std::vector<std::string> by_source;
  for (const trace::SourceReport& source : report.sources) {
    if (source.counts.delivered > 0) by_source.push_back(source.name + " " + FormatCount(source.counts.delivered));
  }
  std::string text = FormatCount(report.delivered(), "event");
  if (by_source.size() > 1) absl::StrAppend(&text, " (", absl::StrJoin(by_source, ", "), ")");
  absl::StrAppend(&text, " in ", FormatDuration(static_cast<double>(report.stop_unix_ns - report.start_unix_ns)));
  const std::optional<uint64_t> lost = LostEvents(report);
  absl::StrAppend(&text, ", ", !lost ? "an unknown number" : *lost == 0 ? "none" : FormatCount(*lost), " lost");
  if (const trace::StepReport& steps = report.steps; steps.count > 0) {
    const bool inferred = steps.origin != "api" && steps.origin != "scope";
    absl::StrAppend(&text, ", ", FormatCount(steps.count, inferred ? "inferred step" : "step"), " of ",
                    FormatDuration(static_cast<double>(steps.mean_ns)), steps.count > 1 ? " on average" : "");
  }
  return text;
}

void PrintResult(const Result& result, const trace::RunFolder* run) {
  const trace::Identity& identity = result.report ? result.report->identity : result.process.status.identity;
  const std::string who = result.process.xprof_server ? "XProf's server"
                          : identity.rank             ? absl::StrCat(identity.command, ", rank ", *identity.rank)
                                                      : identity.command;
  const std::string what = result.report    ? DescribeReport(*result.report)
                           : result.session ? DescribeSession(*result.session)
                                            : "captured; it does not count events or losses";
  PrintLine(absl::StrCat(result.process.name, " (", who, "): ", what));
  if (!result.record) return;
  for (const trace::PartFile& part : result.record->parts) {
    PrintLine(absl::StrCat("  ", (run->path() / part.name).native(), " (", local::FormatSize(part.bytes), ")"));
  }
}

void PrintNextSteps(const std::vector<Result>& results, const ClientRequest& request) {
  std::set<std::string> targets;
  size_t traces = 0;
  bool running = false;
  bool stopped = false;
  for (const Result& result : results) {
    if (!result.error.ok()) continue;
    targets.insert(ShellWord(result.process.target));
    traces += result.record && result.record->outcome == trace::Outcome::kSaved ? 1 : 0;
    running |= !result.record && !result.report;
    stopped |= !result.record && result.report;
  }
  const std::string target = targets.size() <= 4 ? absl::StrJoin(targets, " ") : "TARGET...";
  const bool saved = traces > 0;
  Table steps;
  if (running) steps.AddRow({"fleetprof stop " + target + request.credential_words, "# end the recording"});
  if (running || stopped) steps.AddRow({CollectLine(target, request), "# save the trace"});
  if (saved) steps.AddRow({"fleetprof summary " + ShellWord(request.logdir), "# where the time went"});
  if (traces > 1) steps.AddRow({"fleetprof stragglers " + ShellWord(request.logdir), "# who holds the others back"});
  if (saved) steps.AddRow({"fleetprof serve --logdir " + ShellWord(request.logdir), "# the timeline, in a browser"});
  if (running || stopped || saved) Print("\nNext:\n" + steps.Render("  "));
}

Json SessionJson(const std::optional<client::SessionInfo>& session) {
  if (!session) return nullptr;
  constexpr std::array kStates = {"starting", "recording", "stopped"};
  return {{"id", session->id},
          {"owner", session->owner},
          {"state", kStates[static_cast<size_t>(session->state)]},
          {"start_unix_ns", session->start_unix_ns},
          {"deadline_unix_ns", session->deadline_unix_ns}};
}

Json ResultJson(const Result& result, const ClientRequest& request, const trace::RunFolder* run) {
  Json json = ProcessJson(result.process);
  if (!result.error.ok()) json["error"] = ErrorText(result, request);
  json["session"] = SessionJson(result.session);
  json["outcome"] = !result.error.ok() ? "failed"
                    : result.record    ? trace::OutcomeName(result.record->outcome)
                    : result.report    ? "stopped"
                                       : "started";
  json["collectable"] = result.collectable;
  json["files"] = Json::array();
  if (result.record) {
    for (const trace::PartFile& part : result.record->parts)
      json["files"].push_back((run->path() / part.name).native());
  }
  const std::optional<uint64_t> lost = result.report ? LostEvents(*result.report) : std::nullopt;
  json["events"] = result.report ? Json(result.report->delivered()) : Json(nullptr);
  json["lost"] = lost ? Json(*lost) : Json(nullptr);
  json["warnings"] = Warnings(result);
  json["report"] = result.report ? trace::ToJson(*result.report) : Json(nullptr);
  json["clock"] = trace::ToJson(result.clock);
  json["summary"] = result.record ? trace::ToJson(result.record->summary) : Json(nullptr);
  json["finding"] = result.record && !result.record->finding.empty() ? Json(result.record->finding) : Json(nullptr);
  return json;
}

// One process at a time, since all of a large fleet as JSON values would take more memory than capturing it did.
void PrintResultsJson(const std::vector<Result>& results, const ClientRequest& request, const trace::RunFolder* run,
                      bool run_exists) {
  const auto text = [](const Json& json) { return json.dump(2, ' ', true, Json::error_handler_t::replace); };
  Print(absl::StrCat("{\n  \"run\": ", text(run_exists ? Json(run->path().native()) : Json(nullptr)),
                     ",\n  \"processes\": ["));
  for (const Result& result : results) {
    Print(&result == results.data() ? "" : ",");
    Print(absl::StrReplaceAll("\n" + text(ResultJson(result, request, run)), {{"\n", "\n    "}}));
  }
  Print("\n  ]\n}\n");
}

// Says once what is true of many processes, so that it does not bury what is true of one.
void WarnOfAll(const std::vector<Result>& results, const ClientRequest& request) {
  constexpr size_t kMostAlike = 4;
  const bool any_events = std::ranges::any_of(
      results, [](const Result& result) { return result.report && result.report->delivered() > 0; });
  std::map<std::string, size_t> kinds;  // By the words of a message, without its numbers.
  std::vector<std::vector<std::string>> alike;
  for (const Result& result : results) {
    const auto note = [&](const std::string& message) {
      std::string words = message;
      std::erase_if(words, [](char c) { return !absl::ascii_isalpha(c); });
      const auto [kind, is_new] = kinds.try_emplace(std::move(words), alike.size());
      if (is_new) alike.emplace_back();
      alike[kind->second].push_back(absl::StrCat(result.process.name, ": ", message));
    };
    if (!result.error.ok()) note(ErrorText(result, request));
    if (any_events && IsBystander(result)) continue;
    for (const std::string& warning : Warnings(result)) note("warning: " + warning);
  }
  for (const std::vector<std::string>& lines : alike) {
    if (lines.size() > kMostAlike) {
      Warn(absl::StrCat(lines.front(), " Likewise for ", FormatCount(lines.size() - 1), " more, which --json lists."));
    } else {
      std::ranges::for_each(lines, Warn);
    }
  }
}

}  // namespace

int ReportResults(const std::vector<Result>& results, const ClientRequest& request, const trace::RunFolder* run) {
  const size_t failed = std::ranges::count_if(results, [](const Result& result) { return !result.error.ok(); });
  if (request.json) {
    PrintResultsJson(results, request, run,
                     run != nullptr && (failed < results.size() || results.empty() || results[0].record));
  } else if (results.empty()) {
    PrintLine("This shard has no process.");
  } else if (run != nullptr && results.size() > 1) {
    PrintFleetTable(results, *run);
  } else {
    for (const Result& result : results) {
      if (result.error.ok()) PrintResult(result, run);
    }
  }
  WarnOfAll(results, request);
  if (failed > 0 && failed < results.size()) Warn(absl::StrCat(failed, " of ", results.size(), " processes failed."));
  if (!request.json) PrintNextSteps(results, request);
  return ExitStatus(failed, results.size());
}

int FailOnLogdir(const absl::Status& status) {
  return Fail(absl::StrCat(Sentence(status.message()), " Choose another --logdir."));
}

int ExitStatus(size_t failed, size_t total) {
  if (failed == 0) return kExitDone;
  return failed == total ? kExitFailed : kExitPartial;
}

std::string DescribeSession(const client::SessionInfo& session) {
  const bool stopped = session.state == State::kStopped;
  std::string text = stopped ? "has a trace to collect" : session.state == State::kRecording ? "recording" : "starting";
  if (!session.owner.empty()) absl::StrAppend(&text, " for ", session.owner);
  if (const int64_t now = absl::GetCurrentTimeNanos(); session.deadline_unix_ns > now) {
    absl::StrAppend(&text, stopped ? ", kept for " : ", stops by itself in ",
                    FormatDuration(static_cast<double>(session.deadline_unix_ns - now)));
  }
  return text;
}

Json ProcessJson(const client::Process& process) {
  return {{"target", process.endpoint},
          {"name", process.name},
          {"kind", process.agent          ? Json("agent")
                   : process.xprof_server ? Json("xprof")
                                          : Json(nullptr)},
          {"error", process.error.ok() ? Json(nullptr) : Json(process.error.message())},
          {"identity", process.agent ? trace::ToJson(process.status.identity) : Json(nullptr)},
          {"session", SessionJson(process.status.session)}};
}

}  // namespace fleetprof::cli
