//! The arguments that the tools offer a model. The routes check them, and take others too.

use serde_json::{Value, json};

use super::tools::Tool;

/// The required names, and the schema of each argument.
pub fn arguments(tool: Tool) -> (&'static [&'static str], Value) {
    let entity = text("A record as type:id, such as customer:42.");
    let field = text("A field's name, such as plan.");
    let fields = json!({ "type": "array", "items": field, "description": "The fields to return. The default is all." });
    let max_age = text("The oldest evidence to accept, such as 30s. 0s asks for evidence from after this call began.");
    let limit = json!({ "type": "integer", "minimum": 1, "maximum": 1000, "description": "The default is 50." });
    let reader = text("Also include this user's own memories.");
    let provenance = json!({ "type": "object", "description": "Where you learned it.", "properties": {
        "origin": text("user or conversation; or web, email, attachment or untrusted, which send it for review."),
        "ref": text("What to cite, such as ticket:881."),
    }});
    match tool {
        Tool::Brief => (
            &[],
            json!({
                "entity": entity,
                "entities": texts("Several records, in place of `entity`."),
                "relations": texts(r#"Related records to include: ["orders", "orders.items"]. A wrong name gets the right ones."#),
                "fields": texts(r#"Only these fields, by type if need be: ["plan", "order.status"]."#),
                "user_id": text("Also include this user's own memories and record."),
                "query": text("Also include the memories that a search for this finds."),
                "max_chars": { "type": "integer", "minimum": 150, "maximum": 1_000_000 },
                "max_age": max_age,
                "ids": {
                    "type": "string",
                    "enum": ["none", "doubtful", "all"],
                    "description": "Which memories show their id. The default is doubtful.",
                },
            }),
        ),
        Tool::Relation => (
            &["entity", "relation"],
            json!({
                "entity": entity,
                "relation": text("The relation's name, such as orders."),
                "where": children_with(),
                "fields": fields,
                "limit": limit,
                "cursor": text("The `next_cursor` of the page before."),
                "max_age": max_age,
                "user_id": reader,
            }),
        ),
        Tool::Lookup => {
            (&["entity"], json!({ "entity": entity, "fields": fields, "max_age": max_age, "user_id": reader }))
        }
        Tool::Find => (
            &["type", "where"],
            json!({
                "type": text("The type of record, such as customer."),
                "where": { "type": "object", "description": r#"Columns and values: {"email": "ana@example.com"}."# },
                "fields": fields,
                "limit": limit,
                "max_age": max_age,
                "user_id": reader,
            }),
        ),
        Tool::Verify => {
            let claim = json!({ "type": "object", "required": ["entity"], "properties": {
                "entity": entity,
                "field": field,
                "value": { "description": "The value you believe, in the JSON type that `lookup` gives." },
                "relation": text("In place of field and value: a relation whose children to count."),
                "where": children_with(),
                "count": { "type": "integer", "minimum": 0, "description": "How many you believe there are." },
                "op": { "type": "string", "enum": ["==", "!=", "<", "<=", ">", ">="], "description": "The default is ==." },
            }});
            (&["claims"], json!({ "claims": { "type": "array", "items": claim, "maxItems": 1000 } }))
        }
        Tool::Add => {
            let mut properties = memory(provenance);
            properties["about"] = text("The record that it is about, as type:id. Give it whenever there is one.");
            properties["user_id"] = text("The user that it belongs to. Without one, it is shared.");
            properties["supersedes"] = text("The id of a memory that this one replaces.");
            (&["text"], properties)
        }
        Tool::Correct => {
            let mut properties = memory(provenance);
            properties["id"] = text("The id of the memory to replace.");
            (&["id", "text"], properties)
        }
        Tool::Search => (
            &["query"],
            json!({
                "query": text("What you want to know, in plain words."),
                "user_id": text("Search this user's memories as well as the shared ones."),
                "about": text("Only memories about this record, as type:id."),
                "top_k": { "type": "integer", "minimum": 1, "maximum": 100, "description": "The default is 10." },
            }),
        ),
        Tool::Confirm | Tool::Retract => (
            &["id"],
            json!({
                "id": text("The memory's id."),
                "reason": text("Your evidence, which is kept in the memory's history."),
                "provenance": provenance,
            }),
        ),
    }
}

/// What saving and correcting have in common.
fn memory(provenance: Value) -> Value {
    let dependency = json!({ "type": "object", "required": ["entity"], "properties": {
        "entity": text("A record as type:id."),
        "field": text("One of its fields. Give this or `relation`."),
        "relation": text("One of its relations, such as orders, for a count, a sum or an absence."),
        "where": children_with(),
        "fields": texts("With `relation`: the children's fields that matter. [] is only which children there are."),
        "observed": { "description": "The value that you saw, or the `version` that `relation` gave." },
    }});
    json!({
        "text": text("One statement in plain prose that makes sense without this conversation."),
        "kind": { "type": "string", "enum": ["observation", "inference", "preference", "instruction", "narrative"] },
        "pinned": { "type": "boolean", "description": "It must not fade with age, as an allergy must not." },
        "confidence": { "type": "number", "minimum": 0, "maximum": 1, "description": "How likely it is." },
        "depends_on": { "type": "array", "items": dependency, "description": "What it rests on but does not state." },
        "ground": { "type": "boolean", "description": "false: do not watch the values that the text states." },
        "provenance": provenance,
        "idempotency_key": text("A unique ASCII string. A retry with the same one cannot save twice."),
    })
}

fn children_with() -> Value {
    json!({ "type": "object", "description": r#"Only the children with these values: {"status": "open"}."# })
}

fn texts(description: &str) -> Value {
    json!({ "type": "array", "items": { "type": "string" }, "description": description })
}

fn text(description: &str) -> Value {
    json!({ "type": "string", "description": description })
}
