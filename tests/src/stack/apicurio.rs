//! Apicurio Registry, with its schemas in memory.

use std::process::Command;

use anyhow::{Result, ensure};
use serde_json::Value;

use super::wait::PATIENCE;
use super::{Child, Scratch, free_port, installed, java};
use crate::service::Api;

pub struct Apicurio {
    api: Api,
    // Before the folder, so that it stops before its files go.
    _server: Child,
    _folder: Scratch,
}

impl Apicurio {
    pub async fn start() -> Result<Self> {
        let (folder, port) = (Scratch::new("apicurio")?, free_port()?);
        let mut command = Command::new("java");
        command.current_dir(folder.path()).args(java::FLAGS);
        command.args(["-Dquarkus.http.host=127.0.0.1", &format!("-Dquarkus.http.port={port}"), "-jar"]);
        let mut server = Child::spawn(command.arg(installed::apicurio()?), folder.join("log"))?;
        let api = Api::new(format!("http://127.0.0.1:{port}"))?;
        server
            .wait_until("Apicurio to serve", PATIENCE, async || api.get("/apis/registry/v2/search/artifacts").await)
            .await?;
        Ok(Self { api, _server: server, _folder: folder })
    }

    pub fn url(&self) -> &str {
        &self.api.url
    }

    /// Fails unless the registry gives it this global id.
    pub async fn register(&self, schema: &Value, id: usize) -> Result<()> {
        let api =
            self.api.with_header("content-type", "application/json").with_header("x-registry-artifacttype", "AVRO");
        let artifact = api.post("/apis/registry/v2/groups/default/artifacts", schema).await?;
        ensure!(artifact["globalId"] == id, "{artifact}");
        Ok(())
    }
}
