#include "trace/analysis/findings.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "trace/analysis/thread_states.h"
#include "trace/model/wording.h"

namespace fleetprof::trace {
namespace {

using absl::StrCat;

// Less than this share of the time is not worth a finding.
constexpr double kNotable = 0.1;
// An operator or a kernel this short costs about as much to dispatch as to run.
constexpr int64_t kTinyNs = 10'000;

double Share(int64_t part, int64_t whole) {
  return whole <= 0 ? 0 : static_cast<double>(part) / static_cast<double>(whole);
}
std::string Mean(int64_t total, uint64_t calls) {
  return FormatDuration(static_cast<double>(total) / static_cast<double>(calls));
}

class Finder {
 public:
  explicit Finder(const Summary& summary) : summary_(summary) {}

  std::vector<Finding> Run() && {
    if (summary_.thread_states != nullptr) found_ = FindStuckThreads(*summary_.thread_states);
    FindLosses();
    FindSlowSteps();
    if (summary_.devices.empty()) {
      FindHostHotSpot();
      FindHostOverhead();
    } else {
      FindIdleDevice();
      FindExposedTransfers();
      FindKernelHotSpot();
    }
    FindDataLoading();
    std::ranges::stable_sort(found_, std::greater(), &Finding::weight);
    return std::move(found_);
  }

 private:
  void Add(double weight, Finding finding) { found_.emplace_back(std::move(finding)).weight = weight; }

  // Makes the heaviest row of a kind the subject of the finding that was added last.
  template <typename Row>
  void PointAt(const std::vector<Row>& rows, Kind kind) {
    if (const auto row = std::ranges::find(rows, kind, &Row::kind); row != rows.end())
      found_.back().subject = row->name;
  }

  std::string_view OfWhat() const { return summary_.steps.empty() ? "of the trace" : "of each step"; }

  template <typename Measure>
  const DeviceTime& Worst(Measure measure) const {
    return *std::ranges::max_element(summary_.devices, {}, measure);
  }

  void FindLosses() {
    if (summary_.events == 0) {
      return Add(2, {"empty", "The trace has no events.",
                     summary_.losses.empty() ? "It gives no reason. The process may have been idle."
                                             : absl::StrJoin(summary_.losses, "; ")});
    }
    if (!summary_.report) return;
    uint64_t lost = 0;
    for (const SourceReport& source : summary_.report->sources)
      lost += source.counts.dropped.value_or(0) + source.counts.rejected;
    if (lost == 0) return;
    const double share = static_cast<double>(lost) / static_cast<double>(lost + summary_.report->delivered());
    Add(share < 0.01 ? 0 : 2,
        {"events_lost",
         StrCat(FormatShare(share), " of the events were lost, so these figures cover only part of the work."),
         StrCat(FormatCount(lost, "event"), " lost. A larger --buffer or a shorter capture may keep them.")});
  }

  void FindSlowSteps() {
    for (size_t i = 0; i < std::min(summary_.steps.size(), kStepKindsExplained); ++i) {
      const StepTimes& steps = summary_.steps[i];
      const Distribution& time = steps.time;
      if (!HasOutlier(time)) continue;
      std::string text = absl::StrFormat("The slowest step%s takes %.1f times as long as a usual one",
                                         summary_.steps.size() > 1 ? StrCat(" of ", ShortName(steps.name)) : "",
                                         Share(time.max, time.p50));
      std::string evidence =
          StrCat(steps.slowest_number ? StrCat("Step ", *steps.slowest_number) : "It", " takes ", Time(time.max),
                 " against a median of ", Time(time.p50), ", and starts at ", Time(steps.slowest.start), ".");
      if (const auto& cause = steps.slowest_cause) {
        const std::string place =
            cause->name == steps.name ? "outside any traced call" : StrCat("in ", ShortName(cause->name));
        absl::StrAppend(&text, ", ", cause->time > (time.max - time.p50) / 2 ? "mostly " : "partly ", place);
        absl::StrAppend(&evidence, " It spends ", Time(cause->time), " more ", place, ".");
      }
      Add(1 - static_cast<double>(time.p50) / time.mean, {"slow_step", text + ".", evidence, steps.slowest});
    }
  }

  void FindIdleDevice() {
    const auto idle_share = [](const DeviceTime& device) {
      return device.span_in_steps > 0 ? Share(device.idle_in_steps, device.span_in_steps)
                                      : Share(device.idle, device.span);
    };
    const DeviceTime& device = Worst(idle_share);
    const bool in_steps = device.span_in_steps > 0;
    const std::string_view of_what = in_steps ? " of each step" : " of the time";
    const double share = idle_share(device);
    if (share < kNotable) {
      return Add(kNotable, {"device_busy",
                            StrCat(summary_.devices.size() > 1 ? "Every device is busy for at least "
                                                               : device.Name() + " is busy for ",
                                   FormatShare(1 - share), of_what, "."),
                            StrCat(device.Name(), " idles for ", Time(in_steps ? device.idle_in_steps : device.idle),
                                   " of ", Time(in_steps ? device.span_in_steps : device.span), ".")});
    }
    const auto& by_reason = in_steps ? device.idle_in_steps_by_reason : device.idle_by_reason;
    const int64_t* most = std::ranges::max_element(by_reason);
    const int64_t idle = in_steps ? device.idle_in_steps : device.idle;
    const auto reason = static_cast<IdleReason>(most - by_reason.begin());
    std::string evidence = StrCat("Idle for ", Time(idle), " of ", Time(in_steps ? device.span_in_steps : device.span),
                                  "; ", Time(*most), " ", IdleReasonPhrase(reason), ".");
    if (reason <= IdleReason::kAfterSync && !device.host_was_in.empty() && device.host_was_in[0].time >= *most / 10) {
      absl::StrAppend(&evidence, " For ", Time(device.host_was_in[0].time), " the host was in ",
                      ShortName(device.host_was_in[0].name), ".");
    }
    if (reason <= IdleReason::kQueued && device.kernel_time.count > 0 && device.kernel_time.p50 < kTinyNs) {
      absl::StrAppend(&evidence, " Half of the kernels take ", Time(device.kernel_time.p50),
                      " or less; fusing them or replaying a graph saves launches.");
    }
    if (summary_.devices.size() > 1) {
      const DeviceTime& best = *std::ranges::min_element(summary_.devices, {}, idle_share);
      absl::StrAppend(&evidence, " The busiest of the ", summary_.devices.size(), " devices idles for ",
                      FormatShare(idle_share(best)), ".");
    }
    Add(share, {"device_idle",
                StrCat(device.Name(), " is idle for ", FormatShare(share), of_what,
                       *most > idle / 2 ? ", mostly " : ", above all ", IdleReasonPhrase(reason), "."),
                evidence, TimeRange{device.longest_gap_start, device.longest_gap}});
  }

  void FindExposedTransfers() {
    const DeviceTime& talker = Worst([](const DeviceTime& device) { return Share(device.communication, device.span); });
    if (const double share = Share(talker.communication, talker.span); share >= kNotable) {
      const int64_t total = talker.communication + talker.hidden_communication;
      Add(share,
          {"exposed_communication",
           StrCat(talker.Name(), " spends ", FormatShare(share), " of the time communicating with nothing to compute."),
           StrCat(
               "Compute overlaps ", FormatShare(Share(talker.hidden_communication, total)), " of ", Time(total),
               " of communication. That time includes waiting for slower ranks, which `fleetprof stragglers` names.")});
      PointAt(summary_.kernels, Kind::kCommunication);
    }
    const DeviceTime& copier = Worst([](const DeviceTime& device) { return Share(device.copies, device.span); });
    if (const double share = Share(copier.copies, copier.span); share >= kNotable) {
      const KernelTime& copy =
          *std::ranges::find_if(summary_.kernels, [](const KernelTime& work) { return !IsKernel(work.kind); });
      Add(share,
          {"exposed_copies",
           StrCat(copier.Name(), " spends ", FormatShare(share), " of the time only copying or setting memory."),
           StrCat(ShortName(copy.name), " takes ", Time(copy.total), " in ", FormatCount(copy.calls, "call"), ".",
                  absl::StrContains(copy.name, "Pageable") ? " Copies from pinned memory can overlap compute." : "")});
      found_.back().subject = copy.name;
    }
  }

  void FindKernelHotSpot() {
    const auto kernel = std::ranges::find(summary_.kernels, Kind::kKernel, &KernelTime::kind);
    if (kernel == summary_.kernels.end()) return;
    int64_t compute = 0;
    for (const KernelTime& other : summary_.kernels) compute += other.kind == Kind::kKernel ? other.total : 0;
    Add(Share(kernel->total, summary_.duration) / static_cast<double>(summary_.devices.size()),
        {"top_kernel",
         StrCat(ShortName(kernel->name), " is the heaviest kernel, with ", FormatShare(Share(kernel->total, compute)),
                " of the compute time."),
         StrCat(Time(kernel->total), " in ", FormatCount(kernel->calls, "call"), " of ",
                Mean(kernel->total, kernel->calls),
                kernel->launched_by.empty() ? "" : StrCat(", launched by ", ShortName(kernel->launched_by[0].name)),
                ".")});
    PointAt(summary_.kernels, Kind::kKernel);
  }

  void FindHostHotSpot() {
    std::vector<const HostTime*> top;
    for (const HostTime& row : summary_.host) {
      // What a step spends outside operators has a finding of its own.
      const bool is_rest = row.kind == Kind::kStep && summary_.operator_time.count > 0;
      if (!row.async && !is_rest && row.self > 0 && top.size() < 3) top.push_back(&row);
    }
    if (top.empty()) return;
    const auto share = [&](const HostTime* row) { return Share(row->self, summary_.host_work); };
    std::string evidence = StrCat(Time(top[0]->self), " of self time in ", FormatCount(top[0]->calls, "call"), " of ",
                                  Mean(top[0]->self, top[0]->calls), ".");
    for (size_t i = 1; i < top.size(); ++i) {
      absl::StrAppend(&evidence, i == 1 ? " Next: " : ", ", ShortName(top[i]->name), " (", FormatShare(share(top[i])),
                      i + 1 == top.size() ? ")." : ")");
    }
    Add(share(top[0]), {"top_host_range",
                        StrCat(ShortName(top[0]->name), " is the heaviest call, with ", FormatShare(share(top[0])),
                               " of the traced time."),
                        evidence, top[0]->longest});
  }

  void FindHostOverhead() {
    const int64_t whole = summary_.measured_time;
    if (const double share = Share(summary_.in_collectives, whole); share >= kNotable) {
      Add(share, {"collectives", StrCat("Collectives run for ", FormatShare(share), " ", OfWhat(), "."),
                  StrCat(Time(summary_.in_collectives), " of ", Time(whole),
                         ". That time includes waiting for slower ranks, which `fleetprof stragglers` names.")});
      PointAt(summary_.host, Kind::kCollective);
    }
    const Distribution& operators = summary_.operator_time;
    if (operators.count == 0) return;
    if (const double share = 1 - Share(summary_.in_operators, whole); share >= 2 * kNotable) {
      std::string evidence = StrCat("Operators cover ", Time(summary_.in_operators), " of ", Time(whole), ".");
      if (operators.p50 < kTinyNs) {
        absl::StrAppend(&evidence, " Half of them take ", Time(operators.p50),
                        " or less, so larger batches or compiling would save overhead.");
      }
      Add(share, {"outside_operators",
                  StrCat("No operator runs for ", FormatShare(share), " ", OfWhat(),
                         ": that is Python, other code or waiting."),
                  evidence});
    }
  }

  void FindDataLoading() {
    const auto loader = std::ranges::find_if(summary_.host, [](const HostTime& row) {
      return row.name.starts_with("enumerate(DataLoader)") || row.name == "IteratorGetNext::DoCompute";
    });
    if (loader == summary_.host.end()) return;
    if (const double share = Share(loader->total, summary_.duration); share >= kNotable) {
      Add(share, {"data_loading", StrCat("Waiting for input takes ", FormatShare(share), " of the time."),
                  StrCat(Time(loader->total), " in ", FormatCount(loader->calls, "call"), " of ",
                         ShortName(loader->name), ". More workers or prefetching may hide it."),
                  loader->longest});
    }
  }

  const Summary& summary_;
  std::vector<Finding> found_;
};

}  // namespace

bool HasOutlier(const Distribution& step_time) {
  return step_time.count >= 5 && step_time.p50 > 0 && step_time.max / 2 >= step_time.p50;
}

std::vector<Finding> MakeFindings(const Summary& summary) { return Finder(summary).Run(); }

}  // namespace fleetprof::trace
