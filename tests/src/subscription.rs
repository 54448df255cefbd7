//! A subscriber of the changes stream.

use anyhow::{Context, Result};
use reqwest::Method;
use serde_json::Value;

use crate::service::Api;

pub struct Subscription {
    response: reqwest::Response,
    unread: String,
}

impl Subscription {
    /// `query` is empty, or starts with `?`.
    pub async fn open(api: &Api, query: &str) -> Result<Self> {
        Ok(Self {
            response: api.request(Method::GET, &format!("/v1/changes{query}")).send().await?.error_for_status()?,
            unread: String::new(),
        })
    }

    /// The name, data and id of the next event.
    pub async fn next(&mut self) -> Result<(String, Value, Option<String>)> {
        loop {
            let Some((event, rest)) = self.unread.split_once("\n\n") else {
                self.unread += std::str::from_utf8(&self.response.chunk().await?.context("the stream ended")?)?;
                continue;
            };
            let field = |name| event.lines().find_map(|line| line.strip_prefix(name)).map(String::from);
            let (named, id) = (field("event: ").zip(field("data: ")), field("id: "));
            self.unread = rest.to_owned();
            if let Some((name, data)) = named {
                return Ok((name, serde_json::from_str(&data)?, id));
            }
        }
    }

    /// The data of the next event with this name.
    pub async fn next_named(&mut self, wanted: &str) -> Result<Value> {
        loop {
            let (name, data, _) = self.next().await?;
            if name == wanted {
                return Ok(data);
            }
        }
    }
}
