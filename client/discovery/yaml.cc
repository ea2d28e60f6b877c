#include "client/discovery/yaml.h"

#include <yaml.h>

#include <string>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "nlohmann/json.hpp"

namespace fleetprof::client {
namespace {

using Json = nlohmann::json;

// Aliases can make a short text endless.
constexpr int kMaxDepth = 32;
constexpr size_t kMaxNodes = 1'000'000;
constexpr size_t kMaxTextBytes = size_t{64} << 20;

// The library loads a document whole, and takes time in the square of its depth. Faults are left for the loading.
bool IsTooLargeToLoad(std::string_view text) {
  yaml_parser_t parser;
  if (yaml_parser_initialize(&parser) == 0) return false;
  yaml_parser_set_input_string(&parser, reinterpret_cast<const unsigned char*>(text.data()), text.size());
  int depth = 0;
  size_t events = 0;
  // A node is one event, or two.
  const auto too_large = [&] { return depth > kMaxDepth + 1 || events > 2 * kMaxNodes; };
  for (yaml_event_t event; !too_large() && yaml_parser_parse(&parser, &event) != 0; ++events) {
    const yaml_event_type_t type = event.type;
    yaml_event_delete(&event);
    if (type == YAML_DOCUMENT_END_EVENT || type == YAML_STREAM_END_EVENT) break;
    if (type == YAML_SEQUENCE_START_EVENT || type == YAML_MAPPING_START_EVENT) ++depth;
    if (type == YAML_SEQUENCE_END_EVENT || type == YAML_MAPPING_END_EVENT) --depth;
  }
  yaml_parser_delete(&parser);
  return too_large();
}

absl::Status TooLarge() {
  return absl::InvalidArgumentError("it is too large or nested too deeply, or its aliases never end");
}

class Converter {
 public:
  explicit Converter(yaml_document_t& document) : document_(document) {}

  Json Convert(const yaml_node_t* node, int depth = 0) {
    if (depth > kMaxDepth || text_bytes_ > kMaxTextBytes) nodes_ = kMaxNodes;
    if (node == nullptr || ++nodes_ > kMaxNodes) return nullptr;
    if (node->type == YAML_SEQUENCE_NODE) return Sequence(*node, depth + 1);
    if (node->type == YAML_MAPPING_NODE) return Mapping(*node, depth + 1);
    const std::string text(reinterpret_cast<const char*>(node->data.scalar.value), node->data.scalar.length);
    text_bytes_ += text.size();
    const bool is_null =
        node->data.scalar.style == YAML_PLAIN_SCALAR_STYLE && (text.empty() || text == "null" || text == "~");
    return is_null ? Json(nullptr) : Json(text);
  }

  bool too_large() const { return nodes_ > kMaxNodes; }

 private:
  Json At(int index, int depth) { return Convert(yaml_document_get_node(&document_, index), depth); }

  Json Sequence(const yaml_node_t& node, int depth) {
    Json items = Json::array();
    for (const yaml_node_item_t* item = node.data.sequence.items.start; item != node.data.sequence.items.top; ++item) {
      items.push_back(At(*item, depth));
    }
    return items;
  }

  Json Mapping(const yaml_node_t& node, int depth) {
    Json members = Json::object();
    for (const yaml_node_pair_t* pair = node.data.mapping.pairs.start; pair != node.data.mapping.pairs.top; ++pair) {
      const Json key = At(pair->key, depth);
      Json value = At(pair->value, depth);
      if (key == "<<" && value.is_object()) {
        members.insert(value.begin(), value.end());
      } else if (key.is_string()) {
        members[key.get<std::string>()] = std::move(value);
      }
    }
    return members;
  }

  yaml_document_t& document_;
  size_t nodes_ = 0;
  size_t text_bytes_ = 0;
};

}  // namespace

absl::StatusOr<Json> ParseYaml(std::string_view text) {
  if (IsTooLargeToLoad(text)) return TooLarge();
  yaml_parser_t parser;
  if (yaml_parser_initialize(&parser) == 0) return absl::ResourceExhaustedError("there is no memory to read it");
  const absl::Cleanup delete_parser = [&] { yaml_parser_delete(&parser); };
  yaml_parser_set_input_string(&parser, reinterpret_cast<const unsigned char*>(text.data()), text.size());
  yaml_document_t document;
  if (yaml_parser_load(&parser, &document) == 0) {
    const std::string where = parser.error == YAML_READER_ERROR ? absl::StrCat("byte ", parser.problem_offset)
                                                                : absl::StrCat("line ", parser.problem_mark.line + 1);
    return absl::InvalidArgumentError(
        absl::StrCat(where, ": ", parser.problem != nullptr ? parser.problem : "not YAML"));
  }
  const absl::Cleanup delete_document = [&] { yaml_document_delete(&document); };
  Converter converter(document);
  Json json = converter.Convert(yaml_document_get_root_node(&document));
  if (converter.too_large()) return TooLarge();
  return json;
}

}  // namespace fleetprof::client
