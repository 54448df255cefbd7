//! A Driftline process, driven only through its command line and HTTP, as its users drive it.

use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use reqwest::Method;
use reqwest::header::HeaderMap;
use serde_json::Value;

use crate::stack::{Child, Scratch, eventually, free_port};

/// Long, because tests share two cores with JVMs. It is only ever used up by a failure.
pub const PATIENCE: Duration = Duration::from_secs(90);

/// The binary, with none of the caller's Driftline settings.
pub fn command() -> Result<Command> {
    let own = std::env::current_exe()?;
    let mut built = own.ancestors().skip(1).take(2).map(|folder| folder.join("driftline-under-test"));
    Ok(command_of(&built.find(|path| path.exists()).context("driftline-under-test has not been built")?))
}

fn command_of(program: &Path) -> Command {
    let mut command = Command::new(program);
    for (name, _) in std::env::vars_os().filter(|(name, _)| name.to_string_lossy().starts_with("DRIFTLINE_")) {
        command.env_remove(name);
    }
    command
}

pub struct Driftline {
    pub api: Api,
    pub process: Child,
    port: u16,
    program: Option<PathBuf>,
    role: String,
    env: Vec<(String, String)>,
    folder: Scratch,
}

impl Driftline {
    /// `config` is everything but `[server]`, which is added with a free loopback port.
    pub async fn start(config: &str) -> Result<Self> {
        Self::start_as("all", config).await
    }

    pub async fn start_as(role: &str, config: &str) -> Result<Self> {
        Self::start_in(&[], role, config).await
    }

    /// With a clock that is ahead by this much, as libfaketime spells it: `+90` or `+1d`.
    pub async fn start_ahead(offset: &str, config: &str) -> Result<Self> {
        let mut libraries =
            std::fs::read_dir("/usr/lib")?.flatten().map(|it| it.path().join("faketime/libfaketimeMT.so.1"));
        let library = libraries.find(|path| path.exists()).context("install the package libfaketime")?;
        let clock =
            [("LD_PRELOAD", &*library.to_string_lossy()), ("FAKETIME", offset), ("FAKETIME_DONT_FAKE_MONOTONIC", "1")];
        Self::start_in(&clock, "all", config).await
    }

    /// With these environment variables.
    pub async fn start_in(env: &[(&str, &str)], role: &str, config: &str) -> Result<Self> {
        Self::start_program(None, env, role, config).await
    }

    /// `None` is the program under test.
    pub async fn start_program(
        program: Option<PathBuf>,
        env: &[(&str, &str)],
        role: &str,
        config: &str,
    ) -> Result<Self> {
        let env: Vec<_> = env.iter().map(|&(name, value)| (name.to_owned(), value.to_owned())).collect();
        let (folder, port) = (Scratch::new("driftline")?, free_port()?);
        folder.write("driftline.toml", format!("server.listen = \"127.0.0.1:{port}\"\n{config}"))?;
        let api = Api::new(format!("http://127.0.0.1:{port}"))?;
        let process = spawn(program.as_deref(), role, &env, folder.path(), &api).await?;
        Ok(Self { api, process, port, program, role: role.into(), env, folder })
    }

    /// Starts it on the same port and configuration, after a kill or a stop.
    pub async fn start_again(&mut self) -> Result<()> {
        self.process = spawn(self.program.as_deref(), &self.role, &self.env, self.folder.path(), &self.api).await?;
        Ok(())
    }

    /// Stops it, edits its configuration and starts it again.
    pub async fn reconfigure(&mut self, edit: impl FnOnce(String) -> String) -> Result<()> {
        self.process.terminate().await?;
        std::fs::write(self.config(), edit(std::fs::read_to_string(self.config())?))?;
        self.start_again().await
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    pub fn config(&self) -> PathBuf {
        self.folder.join("driftline.toml")
    }

    /// Runs a command with this service's configuration.
    pub async fn try_cli(&self, args: &[&str]) -> Result<Output> {
        let mut command = command()?;
        command.args(args).env("DRIFTLINE_CONFIG", self.config()).current_dir(self.folder.path());
        Ok(tokio::process::Command::from(command).output().await?)
    }

    /// Its standard output, if it succeeds.
    pub async fn cli(&self, args: &[&str]) -> Result<String> {
        let output = self.try_cli(args).await?;
        ensure!(output.status.success(), "driftline {args:?} failed: {}", String::from_utf8_lossy(&output.stderr));
        Ok(String::from_utf8(output.stdout)?.trim().to_owned())
    }
}

async fn spawn(
    program: Option<&Path>,
    role: &str,
    env: &[(String, String)],
    folder: &Path,
    api: &Api,
) -> Result<Child> {
    let mut command = program.map_or_else(command, |program| Ok(command_of(program)))?;
    command.envs(env.iter().cloned());
    let mut process = Child::spawn(command.args(["serve", "--role", role]).current_dir(folder), folder.join("log"))?;
    process.wait_until("Driftline to listen", PATIENCE, async || api.get("/healthz").await).await?;
    Ok(process)
}

#[derive(Clone)]
pub struct Api {
    pub url: String,
    http: reqwest::Client,
    headers: Vec<(&'static str, String)>,
}

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    /// A string, if the body is not JSON.
    pub body: Value,
}

impl Reply {
    pub fn ok(self) -> Result<Value> {
        ensure!((200..300).contains(&self.status), "status {}: {}", self.status, self.body);
        Ok(self.body)
    }
}

impl Api {
    pub fn new(url: String) -> Result<Self> {
        Ok(Self { url, http: reqwest::Client::builder().no_proxy().timeout(PATIENCE).build()?, headers: Vec::new() })
    }

    pub fn with_header(&self, name: &'static str, value: &str) -> Self {
        let mut api = self.clone();
        api.headers.push((name, value.into()));
        api
    }

    pub fn with_key(&self, key: &str) -> Self {
        self.with_header("authorization", &format!("Bearer {key}"))
    }

    pub fn request(&self, method: Method, path: &str) -> reqwest::RequestBuilder {
        let request = self.http.request(method, format!("{}{path}", self.url));
        self.headers.iter().fold(request, |request, (name, value)| request.header(*name, value))
    }

    pub async fn try_get(&self, path: &str) -> Result<Reply> {
        reply(self.request(Method::GET, path)).await
    }

    pub async fn try_post(&self, path: &str, body: impl ToString) -> Result<Reply> {
        reply(self.request(Method::POST, path).body(body.to_string())).await
    }

    pub async fn try_send(&self, method: Method, path: &str, body: impl ToString) -> Result<Reply> {
        reply(self.request(method, path).body(body.to_string())).await
    }

    /// The body, if the status is 2xx.
    pub async fn get(&self, path: &str) -> Result<Value> {
        self.try_get(path).await?.ok()
    }

    pub async fn post(&self, path: &str, body: impl ToString) -> Result<Value> {
        self.try_post(path, body).await?.ok()
    }

    /// `what` is the rest of the path: `customer/42?fields=plan`.
    pub async fn look(&self, what: &str) -> Result<Value> {
        self.get(&format!("/v1/knowledge/{what}")).await
    }

    /// Asks again until the answer passes the test.
    pub async fn until(&self, path: &str, test: impl Fn(&Value) -> bool) -> Result<Value> {
        let probe = async || {
            let answer = self.get(path).await?;
            ensure!(test(&answer), "{answer}");
            Ok(answer)
        };
        eventually(path, PATIENCE, probe).await
    }

    /// The sum of a metric's series that have all these labels, each written `name="value"`.
    pub async fn metric(&self, name: &str, labels: &[&str]) -> Result<f64> {
        let text = self.get("/metrics").await?;
        let series = text.as_str().unwrap_or_default().lines().filter_map(|line| line.strip_prefix(name));
        let series =
            series.filter(|rest| rest.starts_with(['{', ' ']) && labels.iter().all(|label| rest.contains(label)));
        Ok(series.filter_map(|rest| rest.rsplit(' ').next()?.parse::<f64>().ok()).sum())
    }

    /// How many queries this replica has sent to its sources.
    pub async fn source_reads(&self) -> Result<u64> {
        Ok(self.metric("driftline_source_reads_total", &[]).await? as u64)
    }
}

async fn reply(request: reqwest::RequestBuilder) -> Result<Reply> {
    let response = request.send().await?;
    let (status, headers) = (response.status().as_u16(), response.headers().clone());
    let text = response.text().await?;
    Ok(Reply { status, headers, body: serde_json::from_str(&text).unwrap_or(Value::String(text)) })
}
