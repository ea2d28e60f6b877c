#include "hub/http/fields.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "nlohmann/json.hpp"
#include "trace/json_size.h"

namespace fleetprof::hub {

struct Fields::Members {
  template <typename T, typename Check>
  std::optional<T> Take(std::string_view key, Check fits, std::string_view type, absl::Status& status) {
    const auto found = unread.find(key);
    if (found == unread.end()) return std::nullopt;
    const nlohmann::json value = std::move(*found);
    unread.erase(found);
    if (std::invoke(fits, value)) return value.get<T>();
    if (!value.is_null()) status.Update(absl::InvalidArgumentError(absl::StrCat("'", key, "' must be ", type)));
    return std::nullopt;
  }

  nlohmann::json unread = nlohmann::json::object();
};

Fields::Fields(absl::Status fault) : members_(std::make_unique<Members>()), status_(std::move(fault)) {}

Fields::Fields(std::string_view json) : Fields(absl::OkStatus()) {
  // Room for the ids of the largest fleet.
  constexpr size_t kMostValues = 250'000;
  if (const absl::Status size = trace::CheckJsonSize(json, kMostValues); !size.ok()) {
    status_ = absl::InvalidArgumentError(absl::StrCat("the JSON is too large: ", size.message()));
  } else if (nlohmann::json parsed = nlohmann::json::parse(json, nullptr, /*allow_exceptions=*/false);
             parsed.is_object()) {
    members_->unread = std::move(parsed);
  } else {
    status_ = absl::InvalidArgumentError("a JSON object was expected");
  }
}

Fields::Fields(Fields&&) noexcept = default;
Fields::~Fields() = default;

std::optional<std::string> Fields::Text(std::string_view key) {
  return members_->Take<std::string>(key, &nlohmann::json::is_string, "a string", status_);
}

std::optional<std::vector<std::string>> Fields::Texts(std::string_view key) {
  const auto fits = [](const nlohmann::json& list) {
    return list.is_array() && std::all_of(list.begin(), list.end(), std::mem_fn(&nlohmann::json::is_string));
  };
  return members_->Take<std::vector<std::string>>(key, fits, "a list of strings", status_);
}

std::optional<uint64_t> Fields::Count(std::string_view key) {
  return members_->Take<uint64_t>(key, &nlohmann::json::is_number_unsigned, "a whole number", status_);
}

std::optional<bool> Fields::Switch(std::string_view key) {
  return members_->Take<bool>(key, &nlohmann::json::is_boolean, "true or false", status_);
}

absl::Status Fields::Finish() const {
  if (!status_.ok() || members_->unread.empty()) return status_;
  return absl::InvalidArgumentError(absl::StrCat("there is no field '", members_->unread.begin().key(), "' here"));
}

}  // namespace fleetprof::hub
