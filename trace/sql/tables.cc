#include "trace/sql/tables.h"

#include <algorithm>
#include <array>
#include <deque>
#include <mutex>

#include "trace/analysis/losses.h"
#include "trace/analysis/steps.h"
#include "trace/model/json_text.h"
#include "trace/model/timeline.h"
#include "trace/utf8.h"

namespace fleetprof::trace {
namespace {

using enum SqlType;

Cell Number(size_t value) { return static_cast<int64_t>(value); }
Cell OrNull(std::optional<int64_t> value) { return value ? Cell(*value) : Cell(); }
Cell OrNull(std::string_view text) { return text.empty() ? Cell() : Cell(text); }

struct ProcessRow {
  int64_t EventId(EventRef event) const { return static_cast<int64_t>(first_events[event.track] + event.index); }

  size_t id;
  std::string_view run;
  const Symbols& symbols;
  const Process& process;
  Steps steps;
  int64_t shift;  // From its own times to its run's.
  std::string name, host, command, job;
  std::vector<uint64_t> first_events;  // The id of each track's.
};

struct TrackRow {
  TrackRow(size_t id, const ProcessRow& owner, uint32_t index)
      : id(id), owner(owner), track(owner.process.tracks[index]), index(index) {}

  int64_t SelfTime(uint32_t event) const {
    std::call_once(measured, [&] { self = SelfTimes(track); });
    return self[event];
  }

  size_t id;
  const ProcessRow& owner;
  const Track& track;
  uint32_t index;
  mutable std::once_flag measured;
  mutable Column<int64_t> self;
};

struct EventRow {
  const Label& label() const { return owner.symbols.label(track.label[index]); }
  std::optional<uint32_t> step() const { return owner.steps.Find(track, index); }

  const ProcessRow& owner;
  const TrackRow& on;
  const Track& track;
  uint32_t index;
};

// A row that belongs to a process, and is its nth of some kind.
struct ItemRow {
  const ProcessRow& owner;
  size_t index;
};

// Numbers the rows of a table that is made of parts.
template <typename Part>
class Parts {
 public:
  void Add(const Part& part, uint64_t rows) {
    parts_.push_back(&part);
    firsts_.push_back(std::exchange(rows_, rows_ + rows));
  }
  uint64_t rows() const { return rows_; }
  std::pair<const Part&, size_t> Find(uint64_t row) const {
    const size_t part = std::ranges::upper_bound(firsts_, row) - firsts_.begin() - 1;
    return {*parts_[part], row - firsts_[part]};
  }

 private:
  std::vector<const Part*> parts_;
  std::vector<uint64_t> firsts_;
  uint64_t rows_ = 0;
};

struct LossRow {
  std::string_view run;
  std::optional<int64_t> process;
  std::string text;
};

struct Catalog {
  std::deque<std::string> runs;
  std::deque<ProcessRow> processes;
  std::deque<TrackRow> tracks;
  Parts<TrackRow> events;
  Parts<ProcessRow> steps, flows;
  std::vector<LossRow> losses;
};
using SharedCatalog = std::shared_ptr<const Catalog>;

// `find` turns a row's number into what the getters take.
template <typename Finder>
class TableBuilder {
 public:
  TableBuilder(std::string name, uint64_t rows, Finder find) : table_{std::move(name), rows}, find_(std::move(find)) {}

  template <typename Getter>
  void Add(std::string name, SqlType type, Getter get) {
    table_.columns.push_back({std::move(name), type, [find = find_, get](uint64_t row, std::string& scratch) -> Cell {
                                if constexpr (std::invocable<Getter, decltype(find(row))>) {
                                  return get(find(row));
                                } else {
                                  return get(find(row), scratch);
                                }
                              }});
  }
  // So that most questions need no join.
  void AddOwner() {
    Add("run", kText, [](const auto& row) { return row.owner.run; });
    Add("process_id", kBigInt, [](const auto& row) { return Number(row.owner.id); });
    Add("rank", kBigInt, [](const auto& row) { return OrNull(row.owner.process.identity.rank); });
  }
  SqlTable Finish() { return std::move(table_); }

 private:
  SqlTable table_;
  Finder find_;
};

SqlTable Processes(const SharedCatalog& catalog) {
  TableBuilder table("processes", catalog->processes.size(),
                     [catalog](uint64_t row) { return ItemRow{catalog->processes[row], 0}; });
  table.AddOwner();
  table.Add("name", kText, [](const ItemRow& row) { return std::string_view(row.owner.name); });
  table.Add("host", kText, [](const ItemRow& row) { return OrNull(row.owner.host); });
  table.Add("pid", kBigInt, [](const ItemRow& row) {
    return row.owner.process.identity.pid == 0 ? Cell() : row.owner.process.identity.pid;
  });
  table.Add("command", kText, [](const ItemRow& row) { return OrNull(row.owner.command); });
  table.Add("job", kText, [](const ItemRow& row) { return OrNull(row.owner.job); });
  table.Add("labels", kText, [](const ItemRow& row, std::string& json) {
    json = "{";
    for (const auto& [key, value] : row.owner.process.identity.labels) {
      AppendJsonString(json += json.size() > 1 ? "," : "", ToUtf8(key));
      AppendJsonString(json += ':', ToUtf8(value));
    }
    return std::string_view(json += '}');
  });
  table.Add("file", kText, [](const ItemRow& row) { return std::string_view(row.owner.process.file); });
  table.Add("start_ns", kBigInt, [](const ItemRow& row) {
    return row.owner.process.tracks.empty() ? Cell() : row.owner.process.begin + row.owner.shift;
  });
  table.Add("duration_ns", kBigInt, [](const ItemRow& row) { return row.owner.process.end - row.owner.process.begin; });
  table.Add("events", kBigInt, [](const ItemRow& row) { return Number(row.owner.process.event_count()); });
  return table.Finish();
}

SqlTable Tracks(const SharedCatalog& catalog) {
  TableBuilder table("tracks", catalog->tracks.size(),
                     [catalog](uint64_t row) -> const TrackRow& { return catalog->tracks[row]; });
  table.Add("track_id", kBigInt, [](const TrackRow& row) { return Number(row.id); });
  table.AddOwner();
  table.Add("kind", kText, [](const TrackRow& row) { return TrackKindName(row.track.kind); });
  table.Add("name", kText, [](const TrackRow& row) { return std::string_view(row.track.name); });
  table.Add("tid", kBigInt, [](const TrackRow& row) { return row.track.id; });
  table.Add("device", kBigInt, [](const TrackRow& row) { return OrNull(row.track.device); });
  table.Add("device_name", kText, [](const TrackRow& row) {
    return row.track.device ? OrNull(row.owner.process.devices.at(*row.track.device).name) : Cell();
  });
  return table.Finish();
}

SqlTable Events(const SharedCatalog& catalog) {
  TableBuilder table("events", catalog->events.rows(), [catalog](uint64_t row) {
    const auto [on, index] = catalog->events.Find(row);
    return EventRow{on.owner, on, on.track, static_cast<uint32_t>(index)};
  });
  const auto id_of = [](const EventRow& row, EventRef event) {
    return event ? Cell(row.owner.EventId(event)) : Cell();
  };
  table.Add("id", kBigInt, [](const EventRow& row) { return row.owner.EventId({row.on.index, row.index}); });
  table.AddOwner();
  table.Add("host", kText, [](const EventRow& row) { return OrNull(row.owner.host); });
  table.Add("track_id", kBigInt, [](const EventRow& row) { return Number(row.on.id); });
  table.Add("track", kText, [](const EventRow& row) { return std::string_view(row.track.name); });
  table.Add("device", kBigInt, [](const EventRow& row) { return OrNull(row.track.device); });
  table.Add("kind", kText, [](const EventRow& row) { return KindName(row.label().kind); });
  table.Add("name", kText, [](const EventRow& row) { return row.owner.symbols.text(row.label().name); });
  table.Add("category", kText,
            [](const EventRow& row) { return OrNull(row.owner.symbols.text(row.label().category)); });
  table.Add("start_ns", kBigInt, [](const EventRow& row) { return row.track.start[row.index] + row.owner.shift; });
  table.Add("unix_ns", kBigInt,
            [](const EventRow& row) { return row.track.start[row.index] + row.owner.process.epoch_unix_ns; });
  table.Add("duration_ns", kBigInt, [](const EventRow& row) { return row.track.duration[row.index]; });
  table.Add("self_ns", kBigInt, [](const EventRow& row) { return row.on.SelfTime(row.index); });
  table.Add("parent_id", kBigInt, [=](const EventRow& row) {
    return id_of(row, {row.on.index, row.track.parent.GetOr(row.index, kNoEvent)});
  });
  table.Add("step", kBigInt, [](const EventRow& row) { return OrNull(row.step()); });
  table.Add("launch_id", kBigInt, [=](const EventRow& row) { return id_of(row, row.track.launch.GetOr(row.index)); });
  table.Add("operator", kText, [](const EventRow& row) {
    if (row.track.kind != TrackKind::kStream) return Cell();
    return OrNull(
        row.owner.symbols.text(LaunchingOperator(row.owner.symbols, row.owner.process, row.track, row.index)));
  });
  table.Add("value", kDouble, [](const EventRow& row) {
    return row.label().kind == Kind::kCounter ? row.track.counter_value(row.index) : Cell();
  });
  table.Add("unfinished", kBoolean, [](const EventRow& row) { return row.label().unfinished; });
  table.Add("args", kText, [](const EventRow& row, std::string& json) {
    thread_local std::vector<Arg> args;
    args.clear();
    row.owner.symbols.ReadArgs(row.track.args.GetOr(row.index), args);
    if (args.empty()) return Cell();
    AppendJsonMembers(json = "{", row.owner.symbols, args);
    return Cell(std::string_view(json += '}'));
  });
  return table.Finish();
}

auto ItemFinder(const SharedCatalog& catalog, Parts<ProcessRow> Catalog::* parts) {
  return [catalog, parts](uint64_t row) {
    const auto [owner, index] = ((*catalog).*parts).Find(row);
    return ItemRow{owner, index};
  };
}

SqlTable StepsTable(const SharedCatalog& catalog) {
  TableBuilder table("steps", catalog->steps.rows(), ItemFinder(catalog, &Catalog::steps));
  const auto step = [](const ItemRow& row) { return row.owner.steps.all()[row.index]; };
  table.AddOwner();
  table.Add("step", kBigInt, [](const ItemRow& row) { return Number(row.index); });
  table.Add("number", kBigInt, [=](const ItemRow& row) { return OrNull(row.owner.steps.NumberOf(step(row))); });
  table.Add("name", kText, [=](const ItemRow& row) { return row.owner.steps.NameOf(step(row)); });
  table.Add("start_ns", kBigInt, [=](const ItemRow& row) { return step(row).start + row.owner.shift; });
  table.Add("duration_ns", kBigInt, [=](const ItemRow& row) { return step(row).duration; });
  table.Add("event_id", kBigInt, [=](const ItemRow& row) { return row.owner.EventId(step(row).event); });
  return table.Finish();
}

SqlTable Flows(const SharedCatalog& catalog) {
  TableBuilder table("flows", catalog->flows.rows(), ItemFinder(catalog, &Catalog::flows));
  table.Add("from_id", kBigInt,
            [](const ItemRow& row) { return row.owner.EventId(row.owner.process.flows[row.index].from); });
  table.Add("to_id", kBigInt,
            [](const ItemRow& row) { return row.owner.EventId(row.owner.process.flows[row.index].to); });
  return table.Finish();
}

SqlTable Losses(const SharedCatalog& catalog) {
  TableBuilder table("losses", catalog->losses.size(),
                     [catalog](uint64_t row) -> const LossRow& { return catalog->losses[row]; });
  table.Add("run", kText, [](const LossRow& row) { return row.run; });
  table.Add("process_id", kBigInt, [](const LossRow& row) { return OrNull(row.process); });
  table.Add("text", kText, [](const LossRow& row) { return std::string_view(row.text); });
  return table.Finish();
}

void AddProcess(Catalog& catalog, const Symbols& symbols, const Process& process, int64_t shift) {
  const Identity& identity = process.identity;
  ProcessRow& row = catalog.processes.emplace_back(
      ProcessRow{catalog.processes.size(), catalog.runs.back(), symbols, process, Steps(symbols, process), shift,
                 ToUtf8(process.Name()), ToUtf8(identity.host), ToUtf8(identity.command), ToUtf8(identity.job)});
  for (uint32_t t = 0; t < process.tracks.size(); ++t) {
    row.first_events.push_back(catalog.events.rows());
    catalog.events.Add(catalog.tracks.emplace_back(catalog.tracks.size(), row, t), process.tracks[t].size());
  }
  catalog.steps.Add(row, row.steps.size());
  catalog.flows.Add(row, process.flows.size());
  for (const std::string& loss : DescribeLosses(process)) catalog.losses.push_back({row.run, row.id, ToUtf8(loss)});
}

}  // namespace

absl::StatusOr<std::vector<SqlTable>> MakeTables(std::span<const NamedRun> runs) {
  const auto catalog = std::make_shared<Catalog>();
  for (const NamedRun& run : runs) {
    const absl::StatusOr<Timeline> timeline = Timeline::Of(run.trace.processes);
    if (!timeline.ok()) return timeline.status();
    catalog->runs.push_back(ToUtf8(run.name));
    for (size_t i = 0; i < run.trace.processes.size(); ++i)
      AddProcess(*catalog, run.trace.symbols, run.trace.processes[i], timeline->At(i, 0));
    for (const std::string& missing : run.missing)
      catalog->losses.push_back({catalog->runs.back(), std::nullopt, ToUtf8(missing)});
  }
  return std::vector{Processes(catalog),  Tracks(catalog), Events(catalog),
                     StepsTable(catalog), Flows(catalog),  Losses(catalog)};
}

std::span<const std::string_view> DerivedViews() {
  static constexpr std::array<std::string_view, 2> kViews = {
      "CREATE VIEW kernels AS SELECT * FROM events WHERE kind IN ('kernel', 'communication')",
      "CREATE VIEW counters AS SELECT run, process_id, rank, name, start_ns, step, value FROM events WHERE kind = "
      "'counter'"};
  return kViews;
}

}  // namespace fleetprof::trace
