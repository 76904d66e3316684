// A timetable in nlohmann/json: parsing, editing, patches, binary formats and an exception.
#include <nlohmann/json.hpp>

using nlohmann::json;

// These are global, so that no compiler may leave their allocations out.
json timetable, revised, changes;
std::vector<std::uint8_t> packed;
std::map<std::string, std::vector<int>> departures;
std::string printed, unknown = "a key that the timetable lacks";

int main() {
  timetable = json::parse(R"({"operator of the crossing": "Outer Islands Ferry Company", "fare": 12.75,
    "departures": {"from the harbour wall": [615, 940, 1730], "from the island": [800]},
    "vessels": [{"name": "Kittiwake", "cars": true, "refit": null}]})");
  revised = timetable;
  revised["vessels"].push_back({{"name", "Shearwater of the Sound"}, {"cars", false}});
  revised["/departures/from the lighthouse pier"_json_pointer] = {1105, 1520};
  revised.erase("fare");
  changes = json::diff(timetable, revised);
  timetable = timetable.patch(changes);
  timetable.merge_patch(json::parse(R"({"season": {"from": "the first of April"}})"));
  packed = json::to_msgpack(timetable);
  revised = json::from_msgpack(packed).flatten().unflatten();
  packed = json::to_cbor(revised["vessels"]);
  changes = json::from_cbor(packed);
  revised["departures"].get_to(departures);
  try {
    changes = revised.at(unknown);
  } catch (const json::out_of_range &error) {
    printed = error.what();
  }
  printed += revised.dump(1);
  return departures.size() != 3;
}
