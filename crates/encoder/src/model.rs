//! From a text to its vector, by a BERT-like model in ONNX form.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use rten::{ModelOptions, NodeId, RunOptions, ThreadPool, Value};
use rten_text::Tokenizer;
use rten_text::tokenizer::EncodeOptions;
use serde::Deserialize;

use crate::EncoderError;
use crate::files::{POOLING, TOKENIZER, WEIGHTS};

/// Sentence models are trained on no more. The rest of a text is found by its words alone.
const MAX_TOKENS: usize = 256;
/// rten-text counts each `##` into a token's offset, and panics if that passes the text's end. Spaces give it room, and no token.
const PADDING: usize = 200;

#[derive(Default, Deserialize)]
struct Pooling {
    /// The first token stands for the text. Otherwise the mean of all does.
    #[serde(default)]
    pooling_mode_cls_token: bool,
}

pub(crate) struct Model {
    graph: rten::Model,
    output: NodeId,
    pooling: Pooling,
    tokenizer: PathBuf,
}

fn failure(error: impl ToString) -> EncoderError {
    EncoderError::Run(error.to_string())
}

impl Model {
    pub fn load(folder: &Path) -> Result<Self, EncoderError> {
        let missing = || EncoderError::Missing { place: folder.display().to_string(), wanted: WEIGHTS.join(" or ") };
        let weights = WEIGHTS.iter().map(|file| folder.join(file)).find(|path| path.exists()).ok_or_else(missing)?;
        let graph = ModelOptions::with_all_ops().load_file(&weights);
        let graph = graph.map_err(|error| EncoderError::file(&weights, error))?;
        let output = *graph.output_ids().first().ok_or_else(|| EncoderError::file(&weights, "it has no output"))?;
        let path = folder.join(POOLING);
        let pooling = match std::fs::read(&path) {
            Ok(json) => serde_json::from_slice(&json).map_err(|error| EncoderError::file(&path, error))?,
            Err(_) => Pooling::default(),
        };
        Ok(Self { graph, output, pooling, tokenizer: folder.join(TOKENIZER) })
    }

    /// One cannot be shared between threads.
    pub fn tokenizer(&self) -> Result<Tokenizer, EncoderError> {
        Tokenizer::from_file(&self.tokenizer).map_err(|error| EncoderError::file(&self.tokenizer, error))
    }

    /// Each text runs alone, since an int8 model scales by the whole batch, which would make vectors depend on their company.
    pub fn embed(
        &self,
        tokenizer: &Tokenizer,
        text: &str,
        threads: &Arc<ThreadPool>,
    ) -> Result<Vec<f32>, EncoderError> {
        let options = EncodeOptions { max_chunk_len: Some(MAX_TOKENS), overlap: 0 };
        let padded = text.to_owned() + &" ".repeat(PADDING);
        let encoded = tokenizer.encode(padded.as_str(), Some(options)).map_err(failure)?;
        let ids: Vec<i32> = encoded.token_ids().iter().map(|id| id.cast_signed()).collect();
        let count = ids.len();

        let mut inputs = Vec::new();
        for (name, row) in [("input_ids", ids), ("attention_mask", vec![1; count]), ("token_type_ids", vec![0; count])]
        {
            if let Some(node) = self.graph.find_node(name) {
                inputs.push((node, Value::from_shape([1, count], row).map_err(failure)?.into()));
            }
        }
        let options = RunOptions::default().with_thread_pool(Some(threads.clone()));
        let [states] = self.graph.run_n(inputs, [self.output], Some(options)).map_err(failure)?;
        let ([_, _, size], states) = states.into_shape_vec::<f32, 3>().map_err(failure)?;

        let pooled = if self.pooling.pooling_mode_cls_token { 1 } else { count };
        let mut sum = vec![0.0; size];
        for token in states.chunks(size).take(pooled) {
            sum.iter_mut().zip(token).for_each(|(total, part)| *total += part);
        }
        Ok(sum)
    }
}
