//! Parses, edits, sorts and prints a document with serde_json.

use serde_json::{Map, Value, json};

const TEXT: &str = r#"{
  "name": "caf\u00e9 \"du\" port",
  "open": true,
  "tables": [4, 2, 6.5, -1, 12, 2, 8],
  "staff": [
    {"name": "cook", "shifts": [[6, 14], [14, 22]], "note": null},
    {"name": "waiter", "shifts": [[11, 19]], "note": "line\nbreak"}
  ],
  "menu": {"soup": {"price": 450, "tags": ["hot", "vegan"]}, "tea": {"price": 200, "tags": []}}
}"#;

/// Gathers every scalar under the path that leads to it.
fn flatten(value: &Value, path: &str, found: &mut Map<String, Value>) {
    match value {
        Value::Array(items) => {
            for (index, item) in items.iter().enumerate() {
                flatten(item, &format!("{path}/{index}"), found);
            }
        }
        Value::Object(members) => {
            for (key, member) in members {
                flatten(member, &format!("{path}/{key}"), found);
            }
        }
        scalar => drop(found.insert(path.to_uppercase(), scalar.clone())),
    }
}

fn main() -> Result<(), serde_json::Error> {
    let mut document: Value = serde_json::from_str(TEXT)?;
    document["menu"]["cake"] = json!({"price": 325, "tags": ["sweet"]});
    let mut tables: Vec<f64> = serde_json::from_value(document["tables"].take())?;
    tables.sort_by(f64::total_cmp);
    document["tables"] = tables.iter().map(|seats| seats * 2.0).collect();
    let mut flat = Map::new();
    flatten(&document, "", &mut flat);
    let printed = serde_json::to_string_pretty(&flat)?;
    assert_eq!(serde_json::from_str::<Map<String, Value>>(&printed)?, flat);
    let error = serde_json::from_str::<Vec<u8>>("[1, 2, 300]").map_err(|it| it.to_string());
    assert!(error.is_err_and(|it| it.contains("300")));
    assert_eq!(document.pointer("/menu/cake/price"), Some(&json!(325)));
    Ok(())
}
