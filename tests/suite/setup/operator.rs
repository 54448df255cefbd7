//! Someone at a shell, in a folder of their own.

use anyhow::{Result, ensure};
use driftline_tests::service::{Api, PATIENCE, command};
use driftline_tests::stack::{Child, Scratch, free_port};
use serde_json::Value;

pub struct Operator {
    pub folder: Scratch,
    /// What they have exported.
    pub env: Vec<(String, String)>,
    pub listen: String,
}

impl Operator {
    pub fn new() -> Result<Self> {
        Ok(Self { folder: Scratch::new("setup")?, env: Vec::new(), listen: format!("127.0.0.1:{}", free_port()?) })
    }

    fn command(&self, args: &[&str]) -> Result<std::process::Command> {
        let mut command = command()?;
        command.args(args).envs(self.env.clone()).current_dir(self.folder.path());
        Ok(command)
    }

    /// The exit code, standard output and standard error.
    pub async fn run(&self, args: &[&str]) -> Result<(Option<i32>, String, String)> {
        let output = tokio::process::Command::from(self.command(args)?).output().await?;
        let (out, err) = (String::from_utf8(output.stdout)?, String::from_utf8(output.stderr)?);
        println!("$ driftline {}\n{out}{err}", args.join(" "));
        Ok((output.status.code(), out, err))
    }

    pub async fn init(&self, args: &[&str]) -> Result<String> {
        let (code, out, err) =
            self.run(&[&["init", "--listen", &self.listen, "--timeout", "60s"], args].concat()).await?;
        ensure!(code == Some(0), "init failed: {err}");
        println!("{}", self.read("driftline.toml")?);
        Ok(out)
    }

    /// The problems, each as one line: level, check, message and fix.
    pub async fn doctor(&self, args: &[&str]) -> Result<String> {
        let (code, out, err) = self.run(&[&["doctor", "--json"], args].concat()).await?;
        ensure!(!out.contains("hunter2") && !err.contains("hunter2"), "a secret was printed");
        let report: Value = serde_json::from_str(&out)?;
        ensure!(code == Some(i32::from(report["errors"] != 0)), "the exit code is {code:?}");
        let mut lines = String::new();
        for finding in report["findings"].as_array().into_iter().flatten().filter(|finding| finding["level"] != "ok") {
            ensure!(finding["fix"].is_string() && finding["weaker"].is_string(), "{finding}");
            let parts = ["level", "check", "message", "fix"].map(|part| finding[part].as_str().unwrap_or_default());
            lines += &(parts.join(": ") + "\n");
        }
        Ok(lines)
    }

    pub async fn serve(&self) -> Result<(Child, Api)> {
        let api = Api::new(format!("http://{}", self.listen))?;
        let mut process = Child::spawn(&mut self.command(&["serve"])?, self.folder.join("log"))?;
        process.wait_until("Driftline to listen", PATIENCE, async || api.get("/healthz").await).await?;
        Ok((process, api))
    }

    pub fn read(&self, name: &str) -> Result<String> {
        Ok(std::fs::read_to_string(self.folder.join(name))?)
    }
}

#[track_caller]
pub fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part}\nis not in:\n{text}");
    }
}
