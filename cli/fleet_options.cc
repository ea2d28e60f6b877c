#include "cli/fleet_options.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "absl/time/clock.h"
#include "client/store/store.h"
#include "local/values.h"

namespace fleetprof::cli {
namespace {

constexpr uint64_t kLeastBandwidth = 64 << 10;
constexpr absl::Duration kLongestWait = absl::Hours(24);

absl::Status Wrong(std::string_view why) { return absl::InvalidArgumentError(why); }

absl::StatusOr<uint64_t> ParseNumber(std::string_view text) {
  uint64_t number = 0;
  if (!absl::SimpleAtoi(text, &number)) return Wrong("not a whole number");
  return number;
}

absl::StatusOr<uint64_t> ParseCount(std::string_view text) {
  const uint64_t count = ParseNumber(text).value_or(0);
  if (count == 0) return Wrong("not a whole number above zero");
  return count;
}

absl::StatusOr<absl::Duration> ParsePatience(std::string_view text) {
  const local::Parsed<int64_t> parsed = local::ParseDuration(text);
  if (!parsed) return Wrong(parsed.error);
  if (parsed.value == 0 || absl::Nanoseconds(parsed.value) > kLongestWait)
    return Wrong("it must be above zero and under a day");
  return absl::Nanoseconds(parsed.value);
}

absl::StatusOr<uint64_t> ParseBandwidth(std::string_view text) {
  text = absl::StripSuffix(text, "/s");
  // Networks are rated in bits, and a cap that is eight times too high would do the harm that it is meant to prevent.
  if (text.ends_with('b') || text.ends_with("bps") || absl::EndsWithIgnoreCase(text, "bit")) {
    return Wrong("give bytes a second with a capital B, such as 100MB, and not bits");
  }
  const local::Parsed<uint64_t> size = local::ParseSize(text);
  if (!size) return Wrong(size.error);
  if (size.value < kLeastBandwidth) return Wrong("it must be at least 64KiB");
  return size.value;
}

absl::StatusOr<absl::Time> ParseInstant(std::string_view text) {
  absl::Time time;
  double seconds = 0;
  if (absl::SimpleAtod(absl::StripPrefix(text, "@"), &seconds)) {
    time = absl::UnixEpoch() + absl::Seconds(seconds);
  } else if (!absl::ParseTime(absl::RFC3339_full, text, &time, nullptr) &&
             !absl::ParseTime("%Y-%m-%d %H:%M:%E*S%Ez", text, &time, nullptr)) {
    return Wrong("write Unix seconds, or a time with its zone, such as 2026-03-14T09:26:53Z");
  }
  if (absl::AbsDuration(time - absl::Now()) > kLongestWait) return Wrong("it must be within a day from now");
  return time;
}

absl::StatusOr<std::string> ParseRunName(std::string_view text) {
  if (absl::Status named = trace::CheckRunName(text); !named.ok()) return named;
  return std::string(text);
}

absl::Status CheckTogether(const Arguments& arguments, const FleetRequest& request) {
  if (arguments.Has("--seed") && !arguments.Has("--sample")) return Wrong("--seed is for --sample");
  if (arguments.Has("--outliers") && !request.save.summary_only) return Wrong("--outliers is for --summary-only");
  const auto is_local = [](const client::Target& target) {
    return target.kind == client::Target::Kind::kLocal || target.kind == client::Target::Kind::kPid;
  };
  if (request.find.shard.count > 1 && std::ranges::any_of(request.targets, is_local)) {
    return Wrong("--shard splits targets that every shard can reach, and `local` and pid:N are not such");
  }
  return absl::OkStatus();
}

}  // namespace

std::vector<Option> FleetOptionGroup() {
  return {
      {.name = "--label",
       .value = "RULE",
       .help = "Only processes with KEY=VALUE, KEY!=VALUE or KEY",
       .repeated = true},
      {"--rank", "RANKS", "Only these ranks, such as 0-3,8"},
      {"--command", "TEXT", "Only processes with this text in their command"},
      {"--shard", "I/N", "Only this share of the endpoints, with I from 0"},
      {"--parallel", "N", "Calls in progress at once (default 256)"},
      {"--patience", "TIME", "How long to wait for the last when others have answered (default 5s)"},
  };
}

std::vector<Option> SampleOptionGroup() {
  return {
      {"--sample", "N", "Only this many processes, chosen at random"},
      {"--seed", "N", "Make that choice repeatable"},
  };
}

std::vector<Option> FetchOptionGroup() {
  return {
      {"--run", "NAME", "The run's name, which several clients may share"},
      {"--bandwidth", "SIZE", "The most that all downloads together take each second, such as 100MB"},
      {"--summary-only", "", "Save summaries, and traces only of outliers and of a typical process"},
      {"--outliers", "N", "The most outliers whose traces are saved (default 8)"},
  };
}

Option StartAtOption() { return {"--start-at", "TIME", "When to begin: Unix seconds, or 2026-03-14T09:26:53Z"}; }

absl::StatusOr<FleetRequest> ReadFleetRequest(const Arguments& arguments) {
  absl::StatusOr<ClientRequest> common = ReadClientRequest(arguments);
  if (!common.ok()) return common.status();
  FleetRequest request{*std::move(common)};
  client::FindOptions& find = request.find;
  absl::Status status;
  const auto read_text = [&](std::string_view name, const std::string& text, const auto& parse, auto& member) {
    auto parsed = parse(text);
    if (parsed.ok()) {
      member = *std::move(parsed);
    } else {
      status.Update(Wrong(absl::StrCat(name, " ", ShellWord(text), ": ", parsed.status().message())));
    }
  };
  const auto read = [&](std::string_view name, const auto& parse, auto& member) {
    if (arguments.Has(name)) read_text(name, arguments.Get(name), parse, member);
  };
  for (const std::string& rule : arguments.All("--label")) {
    read_text("--label", rule, client::LabelRule::Parse, find.filter.labels.emplace_back());
  }
  read("--rank", client::RankRange::ParseList, find.filter.ranks);
  read("--shard", client::Shard::Parse, find.shard);
  read("--parallel", ParseCount, find.pace.parallel);
  read("--patience", ParsePatience, find.pace.patience);
  read("--sample", ParseCount, find.sample);
  read("--seed", ParseNumber, find.seed);
  read("--run", ParseRunName, request.run);
  read("--start-at", ParseInstant, request.start_at);
  read("--bandwidth", ParseBandwidth, request.save.bytes_per_second);
  read("--outliers", ParseNumber, request.save.max_outliers);
  find.filter.command = arguments.Get("--command");
  find.timeout = request.timeout;
  request.save.pace = find.pace;
  request.save.summary_only = arguments.Has("--summary-only");
  status.Update(CheckTogether(arguments, request));
  if (!status.ok()) return status;
  return request;
}

absl::StatusOr<client::Fleet> FindFleet(const FleetRequest& request) {
  ShowProgress("Connecting");
  client::Fleet fleet = client::FindFleet(request.targets, request.find);
  if (!fleet.processes.empty() || request.find.shard.count > 1) return fleet;
  return absl::NotFoundError(
      absl::StrCat(FormatCount(fleet.left_out, "process or endpoint was", "processes or endpoints were"),
                   " found, and none ", request.find.filter.empty() ? "belongs to the job" : "passes the filter",
                   ". `fleetprof list --json` shows them."));
}

absl::StatusOr<trace::RunFolder> OpenRun(const FleetRequest& request, const std::string& name) {
  const absl::StatusOr<std::shared_ptr<client::Store>> store = client::OpenStore(request.logdir);
  if (!store.ok()) return store.status();
  return name.empty() ? client::CreateRun(*store) : client::JoinRun(*store, name);
}

}  // namespace fleetprof::cli
