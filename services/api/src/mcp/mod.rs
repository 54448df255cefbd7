//! The Model Context Protocol. A tool call is a request to the HTTP API, so validation, scopes and problems are the
//! routes' own. The transports differ only in how that request gets there.

mod arguments;
mod catalog;
mod correction;
pub(crate) mod http;
mod schemas;
mod tools;

use axum::http::{HeaderMap, StatusCode};
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation, ListToolsResult,
    PaginatedRequestParams, ServerCapabilities, ServerConfig,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use serde_json::Value;

use crate::problem::Problem;
use arguments::Arguments;
use tools::Tool;

/// A request to the API.
pub struct Call {
    /// Each part is one segment, not yet percent-encoded.
    pub path: Vec<String>,
    /// Already percent-encoded.
    pub query: Option<String>,
    pub headers: HeaderMap,
    /// With one it is a POST, and without a GET.
    pub body: Option<Value>,
}

impl Call {
    fn get(path: &[&str], query: Option<String>) -> Self {
        let path = path.iter().map(|part| (*part).to_owned()).collect();
        Self { path, query, headers: HeaderMap::new(), body: None }
    }

    fn post(path: &[&str], body: impl Into<Value>) -> Self {
        Self { body: Some(body.into()), ..Self::get(path, None) }
    }
}

/// A way to reach the API as one caller.
pub trait Api: Send + Sync + 'static {
    /// The status and JSON of the answer, or why there is none.
    fn request(&self, call: Call) -> impl Future<Output = Result<(StatusCode, Value), String>> + Send;
}

/// Serves the tools on standard input and output, until the input closes.
pub async fn serve_stdio(api: impl Api) -> std::io::Result<()> {
    let running = Server(api).serve(rmcp::transport::stdio()).await.map_err(std::io::Error::other)?;
    running.waiting().await.map(drop).map_err(std::io::Error::other)
}

struct Server<A>(A);

impl<A: Api> Server<A> {
    /// The error is a problem document.
    async fn run(&self, tool: Tool, arguments: Arguments) -> Result<Value, Value> {
        let mut call = tool.call(arguments).map_err(document)?;
        if tool == Tool::Correct {
            correction::inherit(&self.0, &mut call).await?;
        }
        match self.0.request(call).await {
            Ok((status, answer)) => tool.outcome(status, answer),
            Err(cause) => Err(tool.unanswered(&cause)),
        }
    }
}

impl<A: Api> ServerHandler for Server<A> {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("driftline", env!("CARGO_PKG_VERSION")))
            .with_instructions(catalog::INSTRUCTIONS)
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(Tool::ALL.into_iter().map(catalog::describe).collect()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let tool = Tool::ALL.into_iter().find(|tool| tool.name() == request.name);
        let tool = tool.ok_or_else(|| {
            ErrorData::invalid_params("there is no such tool; tools/list gives those there are", None)
        })?;
        let outcome = self.run(tool, request.arguments.unwrap_or_default()).await;
        let result = match outcome {
            Ok(brief) if tool == Tool::Brief => as_prose(brief),
            Ok(answer) => CallToolResult::structured(answer),
            Err(problem) => CallToolResult::structured_error(problem),
        };
        Ok(result.into())
    }
}

/// A client shows its model the text or the structure, so both are kept small: no JSON escapes in the one, and no list
/// of every memory's id in the other.
fn as_prose(mut brief: Value) -> CallToolResult {
    if let Some(members) = brief.as_object_mut() {
        members.remove("memories");
    }
    let text = brief["text"].as_str().unwrap_or_default().to_owned();
    let mut result = CallToolResult::success(vec![ContentBlock::text(text)]);
    result.structured_content = Some(brief);
    result
}

fn document(problem: Problem) -> Value {
    serde_json::to_value(problem.0).unwrap_or_default()
}
