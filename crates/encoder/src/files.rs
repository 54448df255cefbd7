//! Where a model's files are, and fetching them from the hub.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use reqwest::StatusCode;
use sha2::{Digest, Sha256};

use crate::EncoderError;

pub const DEFAULT_HUB: &str = "https://huggingface.co";
pub(crate) const TOKENIZER: &str = "tokenizer.json";
pub(crate) const POOLING: &str = "1_Pooling/config.json";
/// The smallest first.
pub(crate) const WEIGHTS: [&str; 3] = ["onnx/model_quantized.onnx", "onnx/model.onnx", "model.onnx"];
const MAX_FILE_BYTES: usize = 2 << 30;
const LONGEST_SILENCE: Duration = Duration::from_secs(60);

/// The usual model is taken from one revision of an int8 export, so that every replica makes the same vectors.
const USUAL: &str = "sentence-transformers/all-MiniLM-L6-v2";
const USUAL_EXPORT: &str = "Xenova/all-MiniLM-L6-v2/resolve/751bff37182d3f1213fa05d7196b954e230abad9";
const USUAL_DIGESTS: [(&str, &str); 2] = [
    (TOKENIZER, "da0e79933b9ed51798a3ae27893d3c5fa4a201126cef75586296df9b4d2c62a0"),
    (WEIGHTS[0], "afdb6f1a0e45b715d0bb9b11772f032c399babd23bfc31fed1c170afc848bdb1"),
];

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Origin {
    Folder(PathBuf),
    /// `name` is `owner/model`.
    Hub {
        url: String,
        name: String,
        cache: PathBuf,
    },
}

impl Origin {
    /// Whether this has the form of a hub's name, and so can stand in a URL and a path.
    pub fn is_hub_name(text: &str) -> bool {
        let is_part = |part: &str| {
            part.starts_with(|c: char| c.is_ascii_alphanumeric())
                && part.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
        };
        text.split_once('/').is_some_and(|(owner, model)| is_part(owner) && is_part(model))
    }

    pub(crate) async fn folder(&self) -> Result<PathBuf, EncoderError> {
        match self {
            Self::Folder(folder) if folder.is_dir() => Ok(folder.clone()),
            Self::Folder(folder) => {
                Err(EncoderError::file(folder, format!("it is no folder, and no hub's name such as {USUAL}")))
            }
            Self::Hub { url, name, cache } => {
                let folder = cache.join(name.replace('/', "--"));
                if !folder.exists() {
                    tracing::info!(model = name, folder = %folder.display(), "fetching the embedding model");
                    fetch_into(&folder, cache, url, name).await?;
                }
                Ok(folder)
            }
        }
    }
}

/// The folder takes its name last, so that an interrupted fetch leaves nothing that looks complete.
async fn fetch_into(folder: &Path, cache: &Path, hub: &str, name: &str) -> Result<(), EncoderError> {
    let unwritable = |error| EncoderError::file(cache, format!("{error}; set embeddings.cache to a writable folder"));
    std::fs::create_dir_all(cache).map_err(unwritable)?;
    let partial = tempfile::tempdir_in(cache).map_err(unwritable)?;
    let repository = Repository::new(hub, name)?;
    repository.fetch_first(&[TOKENIZER], partial.path()).await?;
    repository.fetch_first(&WEIGHTS, partial.path()).await?;
    if name != USUAL {
        repository.fetch(POOLING, partial.path()).await?;
    }
    match std::fs::rename(partial.path(), folder) {
        // Another process may have been first.
        Err(error) if !folder.exists() => Err(unwritable(error)),
        _ => Ok(()),
    }
}

struct Repository {
    http: reqwest::Client,
    /// Its files' names are added to this.
    url: String,
    digests: &'static [(&'static str, &'static str)],
}

impl Repository {
    fn new(hub: &str, name: &str) -> Result<Self, EncoderError> {
        let hub = hub.trim_end_matches('/');
        let http = reqwest::Client::builder().read_timeout(LONGEST_SILENCE).connect_timeout(LONGEST_SILENCE).build();
        let http = http.map_err(|error| failed(hub, error))?;
        if name == USUAL {
            return Ok(Self { http, url: format!("{hub}/{USUAL_EXPORT}"), digests: &USUAL_DIGESTS });
        }
        Ok(Self { http, url: format!("{hub}/{name}/resolve/main"), digests: &[] })
    }

    async fn fetch_first(&self, files: &[&str], folder: &Path) -> Result<(), EncoderError> {
        for file in files {
            if self.fetch(file, folder).await? {
                return Ok(());
            }
        }
        Err(EncoderError::Missing { place: without_login(&self.url), wanted: files.join(" or ") })
    }

    /// Says whether the repository has that file.
    async fn fetch(&self, file: &str, folder: &Path) -> Result<bool, EncoderError> {
        let url = format!("{}/{file}", self.url);
        let response = self.http.get(&url).send().await.map_err(|error| failed(&url, error))?;
        if response.status() == StatusCode::NOT_FOUND {
            return Ok(false);
        }
        let mut response = response.error_for_status().map_err(|error| failed(&url, error))?;

        let path = folder.join(file);
        let unwritable = |error| EncoderError::file(&path, error);
        std::fs::create_dir_all(path.parent().unwrap_or(folder)).map_err(unwritable)?;
        let mut output = std::fs::File::create(&path).map_err(unwritable)?;
        let refused = |cause: &str| EncoderError::Fetch { url: without_login(&url), cause: cause.into() };
        let mut digest = Sha256::new();
        let mut size = 0;
        while let Some(chunk) = response.chunk().await.map_err(|error| failed(&url, error))? {
            size += chunk.len();
            if size > MAX_FILE_BYTES {
                return Err(refused("it is over 2 GiB"));
            }
            digest.update(&chunk);
            output.write_all(&chunk).map_err(unwritable)?;
        }
        output.sync_all().map_err(unwritable)?;
        let digest = const_hex::encode(digest.finalize());
        if self.digests.iter().any(|(known, expected)| *known == file && *expected != digest) {
            return Err(refused("its SHA-256 is not that of the published file"));
        }
        Ok(true)
    }
}

fn failed(url: &str, error: reqwest::Error) -> EncoderError {
    let error = error.without_url();
    let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source());
    EncoderError::Fetch { url: without_login(url), cause: causes.last().map(ToString::to_string).unwrap_or_default() }
}

/// A mirror's URL may hold a password, and errors reach callers.
fn without_login(url: &str) -> String {
    let Ok(mut url) = reqwest::Url::parse(url) else { return "HF_ENDPOINT".into() };
    let _ = url.set_username("");
    let _ = url.set_password(None);
    url.into()
}
