// Instantiates nlohmann's parser and printer: templates, COMDAT, exceptions and a thread-local.
#include <nlohmann/json.hpp>

thread_local int calls;

std::string roundtrip(const std::string &text) {
  calls++;
  auto json = nlohmann::json::parse(text);
  json["calls"] = calls;
  return json.dump(2);
}
