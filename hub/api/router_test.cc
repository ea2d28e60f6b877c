#include "hub/api/router.h"

#include <gmock/gmock.h>

#include "trace/test_memory.h"

namespace fleetprof::hub {
namespace {

using ::testing::HasSubstr;

// "STATUS BODY" for a body that is `head`, and then `piece` some times over.
std::string Post(std::string_view head, std::string_view piece = "", uint64_t times = 0) {
  const Routes routes = {{"POST", "login", Role::kNobody, [](Call& call) -> Answer {
                            Fields body = call.Body();
                            const std::optional<std::string> token = body.Text("token");
                            if (absl::Status valid = body.Finish(); !valid.ok()) return valid;
                            return Reply(token);
                          }}};
  Request request = {.method = "POST", .path = {"login"}, .headers = {{"host", "localhost"}}};
  request.read_body = [&](const auto& receive) {
    bool wanted = receive(head);
    for (uint64_t i = 0; wanted && i < times; ++i) wanted = receive(piece);
    return wanted;
  };
  Metrics metrics;
  const trace::MemoryCap cap(32 << 20);
  const Response response = Dispatch(routes, {}, metrics, request);
  return std::to_string(response.status) + " " + response.body;
}

TEST(RouterTest, ABodyPastALimitIsRefusedWithItsCauseInLittleMemory) {
  EXPECT_EQ(Post(R"({"token":")", "aaaaaaaa", UINT64_MAX), R"(413 {"error":"the body is larger than 4 MiB"})");
  EXPECT_THAT(Post("", "[[[[", 1'000'000), HasSubstr("400 {\"error\":\"the JSON is too large: it nests more than 16"));
  EXPECT_THAT(Post("[", "{},", 1'000'000), HasSubstr("it has more than 250000 values"));
}

TEST(RouterTest, BracketsInAStringAreNoNesting) {
  EXPECT_EQ(Post(R"({"token":"\"[[[[[[[[[[[[[[[[[[\\"})"), R"(200 "\"[[[[[[[[[[[[[[[[[[\\")");
}

}  // namespace
}  // namespace fleetprof::hub
