//! What librdkafka says through callbacks. It names the cause where a failed call says only that it timed out.

use std::sync::{Mutex, MutexGuard, PoisonError};

use rdkafka::client::{DefaultClientContext, OAuthToken};
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::consumer::{BaseConsumer, Consumer, ConsumerContext, Rebalance};
use rdkafka::error::{KafkaError, KafkaResult, RDKafkaErrorCode};
use rdkafka::{ClientConfig, ClientContext, TopicPartitionList};
use tokio::runtime::Handle;

use crate::{Settings, TokenSource};

pub(crate) struct Context {
    heard: Mutex<Heard>,
    tokens: Option<TokenSource>,
    runtime: Handle,
}

#[derive(Default)]
pub(crate) struct Heard {
    /// The last error since the brokers last answered.
    pub complaint: Option<String>,
    /// Why the group will not have this member. The brokers answer everything else as usual.
    pub refusal: Option<String>,
    /// A poll gives `None` after it has served a callback, just as when its queue is empty. This tells them apart.
    pub served: bool,
}

impl Context {
    pub fn new(settings: &Settings) -> Self {
        Self { heard: Mutex::default(), tokens: settings.tokens.clone(), runtime: Handle::current() }
    }

    /// A client that has its first token, if it needs one. It is asked for tokens only while it is polled.
    pub fn consumer(settings: &Settings, config: &ClientConfig) -> KafkaResult<BaseConsumer<Self>> {
        let client: BaseConsumer<Self> = config.create_with_context(Self::new(settings))?;
        while settings.tokens.is_some() {
            drop(client.poll(std::time::Duration::ZERO));
            if !std::mem::take(&mut client.context().heard().served) {
                break;
            }
        }
        Ok(client)
    }

    pub fn heard(&self) -> MutexGuard<'_, Heard> {
        self.heard.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl ClientContext for Context {
    const ENABLE_REFRESH_OAUTH_TOKEN: bool = true;

    fn generate_oauth_token(&self, _: Option<&str>) -> Result<OAuthToken, Box<dyn std::error::Error>> {
        self.heard().served = true;
        let tokens = self.tokens.as_ref().ok_or("set kafka.token_file, or sasl.oauthbearer.token.endpoint.url")?;
        Ok(tokens.token(&self.runtime)?)
    }

    fn log(&self, level: RDKafkaLogLevel, facility: &str, message: &str) {
        self.heard().served = true;
        DefaultClientContext.log(level, facility, message);
    }

    fn error(&self, error: KafkaError, reason: &str) {
        match error.rdkafka_error_code() {
            Some(RDKafkaErrorCode::AllBrokersDown) => {}
            Some(
                RDKafkaErrorCode::GroupAuthorizationFailed
                | RDKafkaErrorCode::GroupMaxSizeReached
                | RDKafkaErrorCode::InconsistentGroupProtocol
                | RDKafkaErrorCode::InvalidGroupId
                | RDKafkaErrorCode::InvalidSessionTimeout,
            ) => self.heard().refusal = Some(reason.into()),
            _ => self.heard().complaint = Some(reason.into()),
        }
    }
}

impl ConsumerContext for Context {
    fn post_rebalance(&self, consumer: &BaseConsumer<Self>, rebalance: &Rebalance<'_>) {
        self.heard().served = true;
        if let Rebalance::Assign(partitions) = rebalance {
            self.heard().refusal = None;
            // If this fails, the client fetches records that are then thrown away.
            let _ = consumer.pause(partitions);
        }
    }

    fn commit_callback(&self, result: KafkaResult<()>, _: &TopicPartitionList) {
        let mut heard = self.heard();
        heard.served = true;
        if result.is_ok() {
            heard.refusal = None;
        }
    }
}
