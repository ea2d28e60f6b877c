// A search service with annotations: one thread accepts requests, and workers answer them.
//
//   fleetprof run --listen 127.0.0.1:9012 -- search_service 8000 docs/*.md
//   curl 'http://127.0.0.1:8000/?q=memory+budjet'
#include <arpa/inet.h>
#include <pthread.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <charconv>
#include <condition_variable>
#include <cstdio>
#include <deque>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "examples/search_service/index.h"
#include "fleetprof/fleetprof.h"

namespace search {
namespace {

constexpr int kWorkers = 2;

struct Request {
  uint64_t id;
  int connection;
};

class Queue {
 public:
  void Push(Request request) {
    const std::lock_guard lock(mutex_);
    requests_.push_back(request);
    fleetprof::Counter("queued_requests", static_cast<double>(requests_.size()));
    filled_.notify_one();
  }

  Request Pop() {
    std::unique_lock lock(mutex_);
    filled_.wait(lock, [this] { return !requests_.empty(); });
    const Request request = requests_.front();
    requests_.pop_front();
    fleetprof::Counter("queued_requests", static_cast<double>(requests_.size()));
    return request;
  }

 private:
  std::mutex mutex_;
  std::condition_variable filled_;
  std::deque<Request> requests_;
};

// What follows "q=" in an HTTP request's first line, or "".
std::string ReadQuery(int connection) {
  FLEETPROF_SCOPE("read_request");
  std::string head;
  std::array<char, 1024> block{};
  while (head.find("\r\n\r\n") == std::string::npos && head.size() < 8192) {
    const ssize_t size = recv(connection, block.data(), block.size(), 0);
    if (size <= 0) break;
    head.append(block.data(), size);
  }
  const size_t key = head.find("q=");
  if (key >= head.find('\r')) return "";
  return head.substr(key + 2, head.find_first_of(" &\r", key) - key - 2);
}

void Reply(int connection, const std::string& status, const std::string& body) {
  FLEETPROF_SCOPE("reply", {"bytes", body.size()});
  const std::string reply = "HTTP/1.0 " + status + "\r\nContent-Type: text/plain\r\n\r\n" + body;
  send(connection, reply.data(), reply.size(), MSG_NOSIGNAL);
  close(connection);
}

void Work(const Index& index, Queue& queue) {
  pthread_setname_np(pthread_self(), "worker");
  while (true) {
    const Request request = queue.Pop();
    FLEETPROF_STEP("request", request.id);
    fleetprof::FlowIn("dequeue", request.id);
    if (const std::string query = ReadQuery(request.connection); query.empty()) {
      Reply(request.connection, "400 Bad Request", "Ask for /?q=WORD+WORD\n");
    } else {
      Reply(request.connection, "200 OK", index.Search(query, 10));
    }
  }
}

[[noreturn]] void Serve(const Index& index, int listener) {
  Queue queue;
  std::vector<std::jthread> workers(kWorkers);
  for (std::jthread& worker : workers) worker = std::jthread([&] { Work(index, queue); });
  for (uint64_t id = 1;; ++id) {
    const int connection = accept(listener, nullptr, nullptr);
    if (connection < 0) continue;
    FLEETPROF_SCOPE("accept");
    const timeval patience = {.tv_sec = 10};
    setsockopt(connection, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
    fleetprof::FlowOut("enqueue", id);
    queue.Push({id, connection});
  }
}

// Returns a loopback socket and sets `port` to the one that it got, or returns -1.
int Listen(uint16_t& port) {
  sockaddr_in address = {.sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
  auto* const generic = reinterpret_cast<sockaddr*>(&address);
  socklen_t size = sizeof address;
  const int listener = socket(AF_INET, SOCK_STREAM, 0);
  const int on = 1;
  if (listener < 0 || setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) != 0 ||
      bind(listener, generic, size) != 0 || listen(listener, SOMAXCONN) != 0 ||
      getsockname(listener, generic, &size) != 0) {
    return -1;
  }
  port = ntohs(address.sin_port);
  return listener;
}

}  // namespace
}  // namespace search

int main(int argc, char** argv) {
  uint16_t port = 0;
  const std::string_view text = argc > 2 ? argv[1] : "";
  if (const auto [end, error] = std::from_chars(text.begin(), text.end(), port);
      error != std::errc() || end != text.end()) {
    std::fputs("Usage: search_service PORT FILE...\nWith port 0 it takes any free one.\n", stderr);
    return 2;
  }
  search::Index index;
  for (int i = 2; i < argc; ++i) {
    if (access(argv[i], R_OK) != 0) {
      std::perror(argv[i]);
      return 1;
    }
    index.AddFile(argv[i]);
  }
  const int listener = search::Listen(port);
  if (listener < 0) {
    std::perror("cannot listen");
    return 1;
  }
  fleetprof_set_label("indexed_lines", std::to_string(index.size()).c_str());
  std::printf("Listening on http://127.0.0.1:%d\n", port);
  std::fflush(stdout);
  search::Serve(index, listener);
}
