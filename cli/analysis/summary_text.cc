#include "cli/analysis/summary_text.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "cli/analysis/text.h"
#include "cli/output.h"
#include "trace/model/wording.h"

namespace fleetprof::cli {
namespace {

using trace::DeviceTime;
using trace::Summary;

constexpr Table::Alignment kRight = Table::kRight;
constexpr size_t kMaxRowsOfProcesses = 64;

void PrintFindings(const Summary& summary) {
  if (summary.findings.empty()) return;
  PrintHeading("Findings");
  for (size_t i = 0; i < summary.findings.size(); ++i) {
    PrintParagraph(absl::StrCat("  ", i + 1, ". "), summary.findings[i].text);
    PrintParagraph("     ", summary.findings[i].evidence);
  }
}

void PrintSteps(const Summary& summary) {
  if (summary.steps.empty()) return;
  PrintHeading(summary.steps_inferred_from.empty()
                   ? "Steps"
                   : absl::StrCat("Steps, inferred from the ", summary.steps_inferred_from));
  Table table({{"COUNT", kRight},
               {"MEAN", kRight},
               {"MIN", kRight},
               {"P50", kRight},
               {"P90", kRight},
               {"P99", kRight},
               {"MAX", kRight},
               {"NAME", Table::kLeft, kNameWidth}});
  constexpr size_t kMaxRows = 10;
  for (const trace::StepTimes& steps : std::span(summary.steps).first(std::min(summary.steps.size(), kMaxRows))) {
    const trace::Distribution& time = steps.time;
    table.AddRow({FormatCount(time.count), FormatDuration(time.mean), Time(time.min), Time(time.p50), Time(time.p90),
                  Time(time.p99), Time(time.max), steps.name});
  }
  Print(table.Render("  "));
  if (summary.steps.size() > kMaxRows)
    PrintLine(absl::StrCat("  and ", summary.steps.size() - kMaxRows, " more names"));
}

void PrintDevices(const Summary& summary) {
  if (summary.devices.empty()) return;
  PrintHeading("Device time");
  Table time({{"DEVICE"},
              {"SPAN", kRight},
              {"COMPUTE", kRight},
              {"COMMUNICATION", kRight},
              {"COPIES", kRight},
              {"IDLE", kRight},
              {"OVERLAP", kRight},
              {"MODEL"}});
  Table idle({{"DEVICE"}, {"TIME", kRight}, {"OF IDLE", kRight}, {"WHY"}});
  Table delay({{"DEVICE"}, {"LAUNCHES", kRight}, {"P50", kRight}, {"P90", kRight}, {"P99", kRight}, {"MAX", kRight}});
  bool any_idle = false, any_launch = false;
  for (const DeviceTime& device : summary.devices) {
    time.AddRow(
        {device.Name(), Time(device.span), Share(device.compute, device.span), Share(device.communication, device.span),
         Share(device.copies, device.span), Share(device.idle, device.span),
         Share(device.hidden_communication, device.hidden_communication + device.communication), device.device.name});
    std::vector<std::pair<int64_t, trace::IdleReason>> reasons;
    for (size_t i = 0; i < trace::kIdleReasons; ++i) {
      // Leaves out what is under 1%.
      if (device.idle_by_reason[i] > device.idle / 100)
        reasons.emplace_back(device.idle_by_reason[i], static_cast<trace::IdleReason>(i));
    }
    std::ranges::sort(reasons, std::greater());
    for (const auto& [spent, reason] : reasons) {
      idle.AddRow({device.Name(), Time(spent), Share(spent, device.idle), std::string(IdleReasonPhrase(reason))});
      any_idle = true;
    }
    if (const trace::Distribution& wait = device.launch_delay; wait.count > 0) {
      delay.AddRow(
          {device.Name(), FormatCount(wait.count), Time(wait.p50), Time(wait.p90), Time(wait.p99), Time(wait.max)});
      any_launch = true;
    }
  }
  Print(time.Render("  "));
  if (any_idle) PrintHeading("Why devices idled"), Print(idle.Render("  "));
  if (any_launch) PrintHeading("Delay from launch to start"), Print(delay.Render("  "));
}

void PrintKernels(const Summary& summary) {
  if (summary.kernels.empty()) return;
  PrintHeading("Kernels and copies");
  Table table({{"TOTAL", kRight},
               {"SHARE", kRight},
               {"CALLS", kRight},
               {"MEAN", kRight},
               {"LAUNCHED BY", Table::kLeft, 32},
               {"NAME", Table::kLeft, kNameWidth}});
  for (const trace::KernelTime& kernel : summary.kernels) {
    const auto& by = kernel.launched_by;
    table.AddRow({Time(kernel.total), Share(kernel.total, summary.device_work), FormatCount(kernel.calls),
                  Time(kernel.total / static_cast<int64_t>(kernel.calls)),
                  by.empty() ? "-" : absl::StrCat(by[0].name, by.size() > 1 ? absl::StrCat(" +", by.size() - 1) : ""),
                  trace::ShortName(kernel.name)});
  }
  Print(table.Render("  "));
}

void PrintHost(const Summary& summary) {
  if (summary.host.empty()) return;
  PrintHeading("Host time");
  std::vector<Table::Column> columns = {{"SELF", kRight},  {"SHARE", kRight}, {"TOTAL", kRight},
                                        {"CALLS", kRight}, {"KIND"},          {"NAME", Table::kLeft, kNameWidth}};
  if (!summary.devices.empty()) columns.insert(columns.begin() + 3, {"DEVICE", kRight});
  Table table(columns);
  for (const trace::HostTime& row : summary.host) {
    std::vector<std::string> cells = {Time(row.self),
                                      row.async ? "async" : Share(row.self, summary.host_work),
                                      Time(row.total),
                                      FormatCount(row.calls),
                                      std::string(KindName(row.kind)),
                                      trace::ShortName(row.name)};
    if (!summary.devices.empty()) cells.insert(cells.begin() + 3, row.device == 0 ? "-" : Time(row.device));
    table.AddRow(cells);
  }
  Print(table.Render("  "));
  if (summary.threads.size() < 2) return;
  PrintHeading("Threads");
  Table threads({{"BUSY", kRight}, {"SHARE", kRight}, {"EVENTS", kRight}, {"NAME", Table::kLeft, kNameWidth}});
  for (const trace::ThreadTime& thread : summary.threads) {
    threads.AddRow({Time(thread.busy), Share(thread.busy, summary.duration), FormatCount(thread.events), thread.name});
  }
  Print(threads.Render("  "));
}

void PrintStack(const trace::ThreadGroup& group) {
  constexpr size_t kMaxFrames = 12;
  const std::vector<trace::PythonFrame>& frames = group.stack.frames;
  if (frames.empty()) return;
  PrintLine();
  PrintLine(absl::StrCat("  The stack of ", DescribeThread(group.threads[0]), ", innermost first:"));
  for (const trace::PythonFrame& frame : std::span(frames).first(std::min(frames.size(), kMaxFrames)))
    PrintLine(absl::StrCat("    ", frame.function, "  ", frame.file, ":", frame.line));
  if (frames.size() > kMaxFrames) PrintLine("    and more, which --json lists");
}

void PrintThreadStates(const trace::ThreadStates& states) {
  constexpr size_t kMaxRows = 12;
  constexpr size_t kMaxStacks = 3;
  PrintHeading(states.after_end < 0 ? absl::StrCat("Thread states, ", Time(-states.after_end), " before the end")
                                    : "Thread states at the end");
  Table table({{"STATE"}, {"CPU", kRight}, {"STILL FOR", kRight}, {"THREAD", Table::kLeft, 40}, {"WHERE"}});
  uint64_t unlisted = states.threads_left_out;
  for (size_t i = 0; i < states.groups.size(); ++i) {
    const trace::ThreadGroup& group = states.groups[i];
    const size_t others = group.threads.size() - 1;
    if (i >= kMaxRows) {
      unlisted += others + 1;
      continue;
    }
    table.AddRow({std::string(VerdictName(group.verdict)), Share(group.cpu, states.span),
                  group.unmoved > 0 ? Time(group.unmoved) : "-",
                  absl::StrCat(DescribeThread(group.threads[0]), others > 0 ? absl::StrCat(" +", others) : ""),
                  absl::StrCat(group.wait, group.place.empty() ? "" : " ", group.place)});
  }
  Print(table.Render("  "));
  if (unlisted > 0) PrintLine(absl::StrCat("  and ", FormatCount(unlisted, "more thread")));
  for (const trace::ThreadGroup& group : std::span(states.groups).first(std::min(states.groups.size(), kMaxStacks))) {
    if (group.verdict == trace::ThreadVerdict::kStuck) PrintStack(group);
  }
}

void PrintLosses(std::span<const Summary> summaries) {
  PrintHeading("Losses and warnings");
  for (const Summary& summary : summaries) {
    for (const std::string& loss : summary.losses)
      PrintParagraph("  - ", summaries.size() > 1 ? absl::StrCat(summary.name, ": ", loss) : loss);
  }
  if (!std::ranges::all_of(summaries, [](const Summary& summary) { return summary.losses.empty(); })) return;
  const bool counted =
      std::ranges::all_of(summaries, [](const Summary& summary) { return summary.report.has_value(); });
  PrintLine(counted ? "  Nothing was lost." : "  The recorder reports none.");
}

void PrintDetail(const Summary& summary) {
  const std::string& command = summary.identity.command;
  PrintParagraph(
      "", absl::StrCat(summary.name, command.empty() ? "" : absl::StrCat(" (", trace::ShortName(command), ")"), ": ",
                       FormatCount(summary.events, "event"), " over ", Time(summary.duration)));
  PrintFindings(summary);
  PrintSteps(summary);
  PrintDevices(summary);
  PrintKernels(summary);
  PrintHost(summary);
  if (summary.thread_states != nullptr) PrintThreadStates(*summary.thread_states);
}

}  // namespace

void PrintSummary(const Summary& summary) {
  PrintDetail(summary);
  PrintLosses({&summary, 1});
}

void PrintSummaries(std::span<const Summary> summaries, const std::optional<trace::PeerFinding>& hang) {
  if (hang) {
    PrintParagraph("", hang->finding.text);
    PrintParagraph("", hang->finding.evidence);
    PrintLine();
  }
  Table table(
      {{"PROCESS"}, {"EVENTS", kRight}, {"STEPS", kRight}, {"STEP P50", kRight}, {"FIRST FINDING", Table::kLeft, 90}});
  for (const Summary& summary : summaries.first(std::min(summaries.size(), kMaxRowsOfProcesses))) {
    const bool has_steps = !summary.steps.empty();
    table.AddRow({summary.name, FormatCount(summary.events), has_steps ? FormatCount(summary.steps[0].time.count) : "-",
                  has_steps ? Time(summary.steps[0].time.p50) : "-",
                  summary.findings.empty() ? "" : summary.findings[0].text});
  }
  Print(table.Render());
  if (summaries.size() > kMaxRowsOfProcesses)
    PrintLine(absl::StrCat("and ", FormatCount(summaries.size() - kMaxRowsOfProcesses), " more, which --json lists"));
  Print(absl::StrCat("\nThe process ", hang ? "to look at first" : "with the most events",
                     " follows. For another, give --rank or its file.\n\n"));
  PrintDetail(hang ? summaries[hang->peer] : *std::ranges::max_element(summaries, {}, &Summary::events));
  PrintLosses(summaries);
}

}  // namespace fleetprof::cli
