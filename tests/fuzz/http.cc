// The target `http`: requests to a hub that has two runs, tokens, a proxy and no targets, and listens nowhere.
//
// An input is "METHOD PATH?QUERY", a line for each header, an empty line and the body. Framing and percent-decoding are
// the HTTP library's, so here a path's names are parted by spaces, and may hold any other byte.

#include <map>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "hub/hub.h"
#include "nlohmann/json.hpp"
#include "tests/fuzz/target.h"
#include "tests/fuzz/traces.h"

namespace fleetprof::fuzz {
namespace {

namespace fs = std::filesystem;
using Halves = std::pair<std::string_view, std::string_view>;

constexpr std::string_view kRuns = "hub/logdir/plugins/profile/";

class Unbound : public hub::HttpServer {
 public:
  explicit Unbound(Handler& handler) : handler_(handler) {}
  void Serve(Handler handler) override { handler_ = std::move(handler); }
  absl::Status RefreshCertificate() override { return absl::OkStatus(); }

 private:
  Handler& handler_;
};

class Site {
 public:
  Site() {
    Restore();
    hub::HubOptions options = {.logdir = Scratch() / "hub/logdir",
                               .cache = Scratch() / "cache",
                               .max_upload_bytes = 500,
                               .say = [](std::string_view) {}};
    options.access = {.tokens = hub::TokenFile::Open(WriteScratch("tokens", "viewer vic 0123456789abcdef")).value(),
                      .proxy_header = "x-user",
                      .proxies = {hub::Network::Parse("127.0.0.0/8").value()},
                      .operators = {"olga"},
                      .url = hub::PublicUrl::Parse("https://hub.example/prefix").value()};
    const auto listen = [this](const hub::HttpOptions&) { return std::make_unique<Unbound>(handler_); };
    hub_ = hub::Hub::Start(std::move(options), listen).value();
  }

  hub::Response Answer(const hub::Request& request) {
    hub::Response response = handler_(request);
    // Whatever it asked, a request writes to the logdir and the cache alone.
    for (const fs::directory_entry& entry : fs::directory_iterator(Scratch() / "hub"))
      FUZZ_CHECK(entry.path().filename() == "logdir", entry.path().native());
    return response;
  }

  // Undoes what an operator's request did. The runs keep their files, and so their indexes.
  static void Restore() {
    const std::vector<std::string> traces = SampleTraces();
    const std::map<fs::path, std::string> files = {
        {"a/rank0.json", traces[0]}, {"b/web.json", traces[1]}, {"b/ours.json", traces[2]}};
    fs::remove_all(Scratch() / "hub/logdir/fleetprof");
    fs::create_directories(Scratch() / kRuns);
    std::vector<fs::path> added;
    for (const fs::directory_entry& entry : fs::recursive_directory_iterator(Scratch() / kRuns)) {
      const fs::path name = entry.path().lexically_relative(Scratch() / kRuns);
      if (name != "a" && name != "b" && !files.contains(name)) added.push_back(entry.path());
    }
    for (const fs::path& path : added) fs::remove_all(path);
    for (const auto& [name, bytes] : files) {
      if (!fs::exists(Scratch() / kRuns / name)) WriteScratch(absl::StrCat(kRuns, name.native()), bytes);
    }
  }

 private:
  hub::HttpServer::Handler handler_;
  std::unique_ptr<hub::Hub> hub_;
};

hub::Request Parse(std::string_view input) {
  const auto [head, body] = Halves(absl::StrSplit(input, absl::MaxSplits("\n\n", 1)));
  const auto [first_line, headers] = Halves(absl::StrSplit(head, absl::MaxSplits('\n', 1)));
  const auto [method, target] = Halves(absl::StrSplit(first_line, absl::MaxSplits(' ', 1)));
  const auto [path, query] = Halves(absl::StrSplit(target, absl::MaxSplits('?', 1)));
  hub::Request request = {.method = std::string(method), .path = absl::StrSplit(path, ' '), .peer = "127.0.0.1"};
  for (const std::string_view pair : absl::StrSplit(query, '&'))
    request.query.emplace(Halves(absl::StrSplit(pair, absl::MaxSplits('=', 1))));
  for (const std::string_view line : absl::StrSplit(headers, '\n'))
    request.headers.emplace(Halves(absl::StrSplit(line, absl::MaxSplits(": ", 1))));
  // So that most inputs get past the door.
  request.headers.emplace("host", "localhost");
  request.headers.emplace("x-user", "olga");
  request.read_body = [bytes = body](const auto& receive) {
    return receive(bytes.substr(0, bytes.size() / 2)) && receive(bytes.substr(bytes.size() / 2));
  };
  return request;
}

void Check(const hub::Request& request, const hub::Response& response) {
  FUZZ_CHECK(response.status < 500 || response.status == 503, response.body);
  for (const auto& [name, value] : response.headers)
    FUZZ_CHECK(std::ranges::all_of(value, absl::ascii_isprint), absl::StrCat(name, ": ", value));
  if (response.stream && response.stream_bytes > 0) {
    const absl::StatusOr<std::string> last = response.stream(response.stream_bytes - 1);
    FUZZ_CHECK(last.ok() && last->size() == 1);
  }
  if (response.type == "application/json" && response.status != 308)
    FUZZ_CHECK(nlohmann::json::accept(response.body), response.body);
  FUZZ_CHECK(response.status < 400 || (response.body.starts_with(R"({"error":")") && response.body.size() > 20),
             response.body);
  const bool changes_something = response.status == 200 && request.method != "GET" && request.path.back() != "session";
  FUZZ_CHECK(!changes_something || request.Header("x-user") == "olga");
}

bool Run(std::string_view input) {
  static Site site;
  const hub::Request request = Parse(input);
  const hub::Response response = site.Answer(request);
  Check(request, response);
  if (request.method != "GET" && response.status == 200) Site::Restore();
  // A conflict is with the hub's state, such as its having no process to capture.
  return response.status < 400 || response.status == 409;
}

std::vector<std::string> Seeds() {
  std::vector<std::string> seeds = {
      "GET prefix",
      "GET prefix metrics\nhost: hub.example:443\norigin: https://hub.example\nsec-fetch-site: same-origin",
      "GET api session\nx-user: \nauthorization: Bearer 0123456789abcdef",
      "GET api session\nhost: [::1]:80\ncookie: a=b; fleetprof_session=99999999999.00",
      "POST api session\n\n{\"token\":\"0123456789abcdef\"}",
      "GET api fleet?wait_ms=0&known=1",
      "GET api journal?limit=5",
      "GET api incidents?limit=5",
      "GET api runs?search=rank0&limit=1",
      "PATCH api runs a\n\n{\"labels\":[\"good\"],\"pinned\":true}",
      "POST api uploads?name=t&run=c\ncontent-length: 2\ncontent-type: text/plain\n\n[]",
      ("POST api captures\n\n"
       R"({"all":true,"duration":"2s","steps":3,"buffer":"4MiB","sources":["torch"],"shapes":true,"labels":["x"]})"),
      "POST api captures\n\n{\"processes\":[],\"last\":\"1.5s\",\"force\":false,\"light\":null}",
      ("POST api rules\n\n"
       R"({"all":true,"rules":["step>3x"],"flight_recorder":"64MiB","before":"1s","after":"2s","overhead_limit":"1%"})"),
  };
  for (const char* question :
       {"a?wait_ms=1&until=timeline", "b overview", "a kernels?process=0", "a operators?format=csv",
        "b flame?process=1", "a comparison?before=b&per=call", "b tracks?process=0,1", "a files rank0.json",
        "b archive", "a export?format=json.gz&file=rank0.json&describe=1",
        "a picture?from=0&to=300000&pixels=9&rows=0.0.0.1,0.3.0.2,0.4.0.1&search=mm", "a slice?process=0&id=4",
        "a slice?name=gemm", "a slice?process=0&start=0&duration=91000",
        "a slice?process=0&track=3&depth=1&at=6000&reach=5",
        "b search?text=a&start=1&process=0&id=1&direction=previous", "a search?text=gemm&start=999999",
        "b totals?from=0&to=9000&tracks=0.0,1&format=csv", "a totals"}) {
    seeds.push_back(absl::StrCat("GET api runs ", question));
  }
  return seeds;
}

}  // namespace

const Target kHttp = {"http", Spelling::kText, Seeds, Run};

}  // namespace fleetprof::fuzz
