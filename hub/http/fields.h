// Reads the members of a JSON object.
//
//   Fields fields(body);
//   const std::optional<std::string> name = fields.Text("name");
//   if (absl::Status valid = fields.Finish(); !valid.ok()) return valid;
#ifndef FLEETPROF_HUB_HTTP_FIELDS_H_
#define FLEETPROF_HUB_HTTP_FIELDS_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"

namespace fleetprof::hub {

class Fields {
 public:
  explicit Fields(std::string_view json);
  // For a text that could not be had. It has no members, and this status.
  explicit Fields(absl::Status fault);
  Fields(Fields&&) noexcept;
  ~Fields();

  // Each gives nothing for a member that is absent, null or of another type.
  std::optional<std::string> Text(std::string_view key);
  std::optional<std::vector<std::string>> Texts(std::string_view key);
  std::optional<uint64_t> Count(std::string_view key);
  std::optional<bool> Switch(std::string_view key);

  // INVALID_ARGUMENT if the text was no object, or a member had the wrong type.
  const absl::Status& status() const { return status_; }

  // The same, and also if there is a member that nobody asked for, which may be a slip of the pen.
  absl::Status Finish() const;

 private:
  struct Members;

  std::unique_ptr<Members> members_;
  absl::Status status_;
};

}  // namespace fleetprof::hub

#endif  // FLEETPROF_HUB_HTTP_FIELDS_H_
