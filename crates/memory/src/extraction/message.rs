//! A message of a conversation, as chat APIs spell it.

use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value as Json;
use utoipa::ToSchema;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    User,
    Assistant,
    System,
    Developer,
    Tool,
    Function,
}

/// Its other members, such as `name` and `tool_calls`, are passed over.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Message {
    #[schema(inline)]
    pub(super) role: Role,
    /// Text. A list of `{"type": "text", "text": …}` parts is joined.
    #[serde(default, deserialize_with = "text")]
    #[schema(value_type = Option<Content>, inline)]
    content: String,
}

#[derive(ToSchema, Deserialize)]
#[serde(untagged)]
#[expect(dead_code, reason = "it only describes a message's content")]
enum Content {
    Text(String),
    #[schema(value_type = Vec<Object>)]
    Parts(Vec<Json>),
}

impl Message {
    pub fn of_user(text: String) -> Self {
        Self { role: Role::User, content: text }
    }

    pub(super) fn text(&self) -> &str {
        &self.content
    }
}

fn text<'de, D: Deserializer<'de>>(from: D) -> Result<String, D::Error> {
    let not_text = || D::Error::custom("only text can be remembered; leave out images and files");
    match Json::deserialize(from)? {
        Json::Null => Ok(String::new()),
        Json::String(text) => Ok(text),
        Json::Array(parts) => {
            let texts: Option<Vec<_>> = parts.iter().map(|part| part.get("text")?.as_str()).collect();
            Ok(texts.ok_or_else(not_text)?.join("\n"))
        }
        _ => Err(not_text()),
    }
}
