// Takes each process of a capture from its stop to its record in the run.
//
//   co_await saver.Save(member);      // for each member, once it has stopped or failed
//   loop.Run();
//   saver.RecordFailures();
#ifndef FLEETPROF_CLIENT_SAVER_H_
#define FLEETPROF_CLIENT_SAVER_H_

#include <atomic>
#include <map>
#include <optional>
#include <stop_token>
#include <string>

#include "client/async/round.h"
#include "client/crew.h"
#include "client/outliers.h"
#include "trace/digest.h"

namespace fleetprof::client {

class Saver {
 public:
  // All must outlive it.
  Saver(Crew& crew, const SaveOptions& options, const trace::RunFolder& run);

  // The time that traces count from. One that begins earlier, or over a day later, counts from its own start.
  void set_epoch(int64_t unix_ns) { epoch_unix_ns_ = unix_ns; }
  std::optional<int64_t> EpochFor(int64_t start_unix_ns) const;

  void set_shard(std::string shard) { shard_ = std::move(shard); }

  // Must be called for every member, since some wait to hear of the others. Does nothing more for one that has failed,
  // is left out or has a record.
  Task<> Save(Member& member);

  // Publishes a trace that the caller has. Blocks, and is thread-safe.
  absl::Status SaveWhole(Member& member, std::string_view xspace, trace::Outcome outcome) const;

  // Call it when the loop has run, and before Crew::Finish.
  void RecordFailures(bool only_with_session = false);

 private:
  struct Summary {
    trace::Digest digest;
    std::optional<Verdict> verdict;
  };

  Task<> Compare();
  Task<bool> Summarize(Member& member);
  Task<> CorrectClock(Member& member, bool hurry);
  Task<> Fetch(Member& member, trace::TargetRecord record);
  Task<> Record(Member& member, trace::TargetRecord record);
  Task<> Release(Member& member);
  trace::TargetRecord RecordOf(const Member& member, trace::Outcome outcome) const;

  Crew& crew_;
  const SaveOptions& options_;
  const trace::RunFolder& run_;
  int64_t epoch_unix_ns_ = 0;
  std::string shard_;

  size_t running_;  // Members for which Save has not been called.
  bool any_events_ = false;
  std::stop_source events_known_;

  Round summarised_;
  std::stop_source compared_;
  std::map<const Member*, Summary> summaries_;
  size_t outliers_left_;
  size_t empty_ranks_ = 0;

  Turns downloads_;
  Turns records_;
  size_t may_download_;  // Members that are downloading, or may yet.
  std::atomic<uint64_t> written_ = 0;
};

}  // namespace fleetprof::client

#endif  // FLEETPROF_CLIENT_SAVER_H_
