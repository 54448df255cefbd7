//! `driftline mcp`: the MCP tools on standard input and output. It holds no state; a running service does the work.

use anyhow::Context;
use driftline_api::mcp::{self, Api, Call};
use reqwest::StatusCode;
use serde_json::Value;

use crate::client::{Client, Failure, Target};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    target: Target,
}

pub async fn run(args: Args) -> anyhow::Result<()> {
    let served = mcp::serve_stdio(args.target.client()?).await;
    served.context("this command speaks MCP on standard input and output; have an MCP client start it")
}

impl Api for Client {
    // `Client::send` would keep only a problem's title and detail, and a model needs the whole document.
    async fn request(&self, call: Call) -> Result<(StatusCode, Value), String> {
        let path: Vec<_> = call.path.iter().map(String::as_str).collect();
        let builder = match &call.body {
            Some(body) => self.post(&path).json(body),
            None => self.get(&path),
        };
        let (http, request) = builder.headers(call.headers).build_split();
        let mut request = request.map_err(|error| error.without_url().to_string())?;
        request.url_mut().set_query(call.query.as_deref());
        let origin = request.url().origin().ascii_serialization();
        let exchange = async {
            let response = http.execute(request).await?;
            Ok((response.status(), serde_json::from_slice(&response.bytes().await?).unwrap_or_default()))
        };
        exchange.await.map_err(|error: reqwest::Error| {
            let connected = !error.is_connect();
            let cause = anyhow::Error::new(error.without_url()).root_cause().to_string();
            if connected { Failure::NoAnswer { origin, cause } } else { Failure::Unreachable { origin, cause } }
                .to_string()
        })
    }
}
