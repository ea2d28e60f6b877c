#include "cli/client_options.h"

#include <algorithm>
#include <filesystem>
#include <iterator>
#include <string_view>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "cli/credential_options.h"
#include "client/store/store.h"
#include "local/settings.h"

namespace fleetprof::cli {
namespace {

local::Parsed<absl::Duration> ParseTime(std::string_view text) {
  const local::Parsed<int64_t> parsed = local::ParseDuration(text);
  const absl::Duration time = absl::Nanoseconds(parsed.value);
  if (parsed && (time == absl::ZeroDuration() || time > absl::Hours(24 * 365))) {
    return {.error = "it must be above zero and under a year"};
  }
  return {time, parsed.error};
}

local::Parsed<uint32_t> ParseSteps(std::string_view text) {
  uint32_t steps = 0;
  if (!absl::SimpleAtoi(text, &steps) || steps == 0) return {.error = "not a whole number above zero"};
  return {steps};
}

local::Parsed<std::vector<std::string>> ParseSources(std::string_view text) {
  const std::vector<std::string> words = local::SplitList(text);
  if (words.empty()) return {.error = "name at least one source"};
  return local::ExpandSources(words);
}

local::Parsed<std::string> ParseName(std::string_view text) {
  if (text.empty()) return {.error = "it must not be empty"};
  return {std::string(text)};
}

local::Parsed<std::string> ParseLogdir(std::string_view text) {
  if (const absl::Status opened = client::OpenStore(text).status(); !opened.ok() && !text.empty()) {
    return {.error = std::string(opened.message())};
  }
  return ParseName(text);
}

auto SizeBetween(uint64_t least, uint64_t most) {
  return [=](std::string_view text) {
    local::Parsed<uint64_t> size = local::ParseSize(text);
    if (size && (size.value < least || size.value > most)) {
      size.error = absl::StrCat("it must be between ", local::FormatSize(least), " and ", local::FormatSize(most));
    }
    return size;
  };
}

}  // namespace

std::vector<Option> ClientOptions(bool needs_target, const std::vector<std::vector<Option>>& groups) {
  std::vector<Option> options = {
      {.name = "TARGET", .help = "Which processes: see above", .required = needs_target, .repeated = true}};
  for (const std::vector<Option>& group : groups) options.insert(options.end(), group.begin(), group.end());
  std::ranges::copy(CredentialOptionGroup(), std::back_inserter(options));
  options.push_back({"--timeout", "TIME", "How long to wait for any one answer (default 30s)"});
  options.push_back(JsonOption());
  return options;
}

std::vector<Option> SessionOptionGroup() {
  const auto by_name = [](std::string* out, const SourceName& source) { out->append(source.name); };
  return {
      {"--duration", "TIME", "Stop after this long, such as 2s or 500ms"},
      {"--steps", "N", "Stop after this many whole steps"},
      {"--sources", "A,B",
       absl::StrCat("Any of ", absl::StrJoin(kSourceNames, ", ", by_name), " (default: the cheap ones)")},
      {"--buffer", "SIZE", "Each process's memory budget (default: its own, or 256MiB)"},
      {"--shapes", "", "Record the shapes of operators' inputs"},
      {"--light", "", "Record the work on devices, but not the calls that launch it"},
      {"--step-scope", "NAME", "Make each scope of this name a step"},
      {"--force", "", "Discard an earlier trace that nobody has collected"},
  };
}

std::vector<Option> SaveOptionGroup() {
  return {
      {.name = "--logdir",
       .value = "DIR",
       .help = "Where to save the run: a folder, or s3://BUCKET/PREFIX",
       .required = true},
      {"--part-size", "SIZE", "Split a trace into files of at most this size (default 2GiB)"},
      {"--compress", "", "Compress on the way even from loopback, as suits a tunnel"},
  };
}

std::string TargetHelp() {
  return "A TARGET is one of:\n"
         "  HOST:PORT                every process behind that address; gpu[01-16]:9012 names many\n"
         "  pid:N, local             one of your processes on this machine, or all that have the agent\n"
         "  k8s:NAMESPACE/SELECTOR   every process of the pods that match\n"
         "  slurm:JOB[:PORT]         every process of a job, or on the hosts of a list\n"
         "  dns:NAME:PORT            every address of that name\n"
         "  @FILE                    the targets listed in a file\n";
}

absl::StatusOr<ClientRequest> ReadClientRequest(const Arguments& arguments) {
  ClientRequest request{.credential_words = CredentialWords(arguments), .json = arguments.Has("--json")};
  absl::Status status;
  const auto read = [&](std::string_view name, const auto& parse, auto& member) {
    if (!arguments.Has(name)) return;
    const std::string text = arguments.Get(name);
    if (auto parsed = parse(text)) {
      member = std::move(parsed.value);
    } else {
      status.Update(absl::InvalidArgumentError(absl::StrCat(name, " ", ShellWord(text), ": ", parsed.error)));
    }
  };
  read("--timeout", ParseTime, request.timeout);
  read("--duration", ParseTime, request.session.duration);
  read("--last", ParseTime, request.session.duration);
  read("--steps", ParseSteps, request.session.steps);
  read("--sources", ParseSources, request.session.sources);
  read("--buffer", SizeBetween(local::kMinBufferBytes, local::kMaxBufferBytes), request.session.buffer_bytes);
  read("--step-scope", ParseName, request.session.step_scope);
  read("--logdir", ParseLogdir, request.logdir);
  read("--part-size", SizeBetween(uint64_t{1} << 20, uint64_t{2} << 30), request.save.max_part_bytes);
  if (status.ok()) status = UseCredentialOptions(arguments);
  if (!status.ok()) return status;
  if (arguments.Has("--duration") && arguments.Has("--steps")) {
    return absl::InvalidArgumentError("give --duration or --steps, not both");
  }
  request.session.from_ring = arguments.Has("--last");
  for (const char* other : {"--duration", "--steps", "--sources", "--shapes", "--light"}) {
    if (request.session.from_ring && arguments.Has(other))
      return absl::InvalidArgumentError(absl::StrCat("--last saves what is already recorded, so it takes no ", other));
  }
  // Protobuf's limit is a little under the round number.
  if (request.save.max_part_bytes > (uint64_t{2047} << 20)) request.save.max_part_bytes = 0;
  request.session.owner = client::OwnerName();
  request.session.record_shapes = arguments.Has("--shapes");
  request.session.light = arguments.Has("--light");
  request.session.force = arguments.Has("--force");
  request.save.always_compress = arguments.Has("--compress");
  request.save.on_progress = [](uint64_t bytes) { ShowProgress("Saving: " + local::FormatSize(bytes)); };

  absl::StatusOr<std::vector<client::Target>> targets = client::ParseTargets(arguments.All("TARGET"));
  if (!targets.ok()) return targets.status();
  request.targets = *std::move(targets);
  return request;
}

absl::Status CheckTargetsLast(const Arguments& arguments) {
  for (const std::string& word : arguments.All("TARGET")) {
    if (std::error_code ignored; word.starts_with('@') && !std::filesystem::is_regular_file(word.substr(1), ignored))
      return absl::InvalidArgumentError(absl::StrCat(word, " is read again and again, so it must be a regular file"));
  }
  return absl::OkStatus();
}

}  // namespace fleetprof::cli
