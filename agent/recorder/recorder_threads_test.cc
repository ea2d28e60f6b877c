// What many threads record at once, on the machine's own clock.
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <deque>
#include <latch>
#include <set>
#include <thread>

#include "agent/recorder/test_recorder.h"

namespace fleetprof::agent {
namespace {

constexpr SourceId kAnnotations = SourceId::kAnnotations;

class ThreadsTest : public RecorderFixture {
 protected:
  ThreadsTest() : RecorderFixture(Clock::Best()) {}
  ~ThreadsTest() override { recorder_.StopKeepingAhead(); }

  // Runs work(0) to work(count - 1), each on a thread of its own and `at_once` at a time.
  template <typename Work>
  static void OnThreads(int count, size_t at_once, const Work& work) {
    std::deque<std::jthread> threads;
    for (int number = 0; number < count; ++number) {
      if (threads.size() == at_once) threads.pop_front();
      threads.emplace_back(work, number);
    }
  }

  std::jthread keeper_{[this] { recorder_.KeepAhead(); }};
};

TEST_F(ThreadsTest, AThousandThreadsThatComeAndGoFitASmallBudget) {
  auto window = Open(1 << 20);
  std::vector<uint32_t> ids(1000);
  OnThreads(1000, 8, [&](int number) {
    const std::string name = "worker" + std::to_string(number);
    pthread_setname_np(pthread_self(), name.c_str());
    ids[number] = static_cast<uint32_t>(syscall(SYS_gettid));
    for (int i = 0; i < 10; ++i) Scope(name);
  });
  const Recording recording(std::move(window), "");
  EXPECT_EQ(recording.counts(kAnnotations), trace::EventCounts{.delivered = 10'000});
  std::set<std::string_view> threads;
  for (const Segment& segment : recording.segments()) {
    threads.insert(segment.thread_name());
    EXPECT_EQ(segment.record().thread_id, ids.at(std::stoul(std::string(segment.thread_name().substr(6)))));
    recording.ForEachEvent(segment,
                           [&](const RecordedEvent& event) { EXPECT_EQ(event.name(), segment.thread_name()); });
  }
  EXPECT_EQ(threads.size(), 1000);
}

TEST_F(ThreadsTest, AThousandThreadsAtOnceLoseNothing) {
  auto window = Open();
  std::latch all_began(1000);
  OnThreads(1000, 1000, [&](int) {
    const Range range = recorder_.Begin(kScope, "wait");
    all_began.arrive_and_wait();
    recorder_.End(range);
  });
  EXPECT_EQ(Recording(std::move(window), "").counts(kAnnotations), trace::EventCounts{.delivered = 1000});
}

TEST_F(ThreadsTest, DropsAreExactWhenThreadsFightOverTheBudget) {
  auto window = Open(1 << 20);
  OnThreads(40, 8, [&](int) {
    for (int i = 0; i < 10'000; ++i) Scope("work");
  });
  const Recording recording(std::move(window), "");
  EXPECT_EQ(recording.used_bytes(), 1 << 20);
  EXPECT_EQ(recording.counts(kAnnotations).seen(), 400'000);
  EXPECT_EQ(EventsOf(recording).size(), recording.counts(kAnnotations).delivered);
}

TEST_F(ThreadsTest, ARangeMayOutliveItsThread) {
  auto window = Open();
  Range range{};
  std::jthread([&] { range = recorder_.Begin(kScope, "handed over"); }).join();
  std::jthread([&] { Scope("next in that chunk"); }).join();
  recorder_.End(range);
  const std::vector<SeenEvent> events = EventsOf(Recording(std::move(window), ""));
  ASSERT_EQ(events.size(), 2);
  EXPECT_FALSE(events[0].unfinished);
  EXPECT_GE(events[0].end, events[1].end);
}

// With the cycle counter, a thread ends the ranges of its own chunk by another way than any others.
TEST_F(ThreadsTest, AnEndInTheThreadsOwnChunkChangesOnlyARangeThatIsOpen) {
  auto window = Open();
  const Range stale = recorder_.Begin(kScope, "name");
  window.reset();
  Range reused{};
  for (int attempt = 0; attempt < 100 && reused.opaque_record != stale.opaque_record; ++attempt) {
    window.reset();
    window = Open(chunk::kBytes);
    reused = recorder_.Begin(kScope, "name");
  }
  ASSERT_EQ(reused.opaque_record, stale.opaque_record);
  const std::atomic_ref<uint64_t> end = chunk::EndOf(static_cast<char*>(reused.opaque_record));
  recorder_.End(stale);
  recorder_.End({});
  EXPECT_EQ(end.load(), reused.opaque_token);
  recorder_.End(reused);
  const uint64_t ended = end.load();
  EXPECT_NE(ended, reused.opaque_token);
  recorder_.End(reused);
  EXPECT_EQ(end.load(), ended);
}

TEST_F(ThreadsTest, AnEventInAThreadsLastDestructorIsKept) {
  auto window = Open();
  pthread_key_t key = 0;
  pthread_key_create(&key, [](void* recorder) { static_cast<Recorder*>(recorder)->Record(kInstant, "goodbye", {}); });
  std::jthread([&] {
    Scope("work");
    pthread_setspecific(key, &recorder_);
  }).join();
  pthread_key_delete(key);
  EXPECT_EQ(Recording(std::move(window), "").counts(kAnnotations), trace::EventCounts{.delivered = 2});
}

TEST_F(ThreadsTest, WindowsThatOpenAndCloseAmidWritersReadTheSameTwice) {
  std::atomic<uint64_t> rounds = 0;
  const auto write = [&](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      const Range outer = recorder_.Record(kScope, "outer", std::array{fleetprof_string("key", "value")});
      for (int i = 0; i < 20; ++i) Scope("inner");
      recorder_.End(outer);
      if (++rounds % 16 == 0) std::this_thread::yield();
    }
  };
  const std::jthread first(write), second(write);
  const std::jthread short_lived([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) std::jthread([&] { Scope("inner"); }).join();
  });

  for (int cycle = 0; cycle < 100; ++cycle) {
    auto window = Open(8 * chunk::kBytes);
    const auto other = cycle % 2 == 0 ? Open(2 * chunk::kBytes) : nullptr;
    for (const uint64_t from = rounds; rounds < from + 20;) std::this_thread::yield();
    const Recording recording(std::move(window), "");
    const std::vector<SeenEvent> events = EventsOf(recording);
    const trace::EventCounts& counts = recording.counts(kAnnotations);
    ASSERT_GT(events.size(), 0);
    ASSERT_EQ(events.size(), counts.delivered);
    ASSERT_EQ(std::ranges::count(events, true, &SeenEvent::unfinished), counts.unfinished);
    for (const SeenEvent& event : events) {
      ASSERT_EQ(event.name, event.args.empty() ? "inner" : "outer");
      ASSERT_TRUE(event.args.empty() || event.args[0].second == ArgValue("value"));
    }
    for (const uint64_t from = rounds; rounds < from + 4;) std::this_thread::yield();
    ASSERT_EQ(EventsOf(recording), events);
  }
}

TEST_F(ThreadsTest, ABackgroundWindowAccountsForEveryEventWhileSessionsComeAndGo) {
  auto background = Open();
  std::atomic<int> writing = 3;
  std::jthread sessions([&] {
    while (writing > 0) Recording(Open(2 * chunk::kBytes), "");
  });
  OnThreads(3, 3, [&](int) {
    for (int i = 0; i < 50'000; ++i) Scope("work");
    --writing;
  });
  sessions.join();
  EXPECT_EQ(Recording(std::move(background), "").counts(kAnnotations).seen(), 150'000);
}

}  // namespace
}  // namespace fleetprof::agent
