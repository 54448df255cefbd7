//! The tables that concern the service as a whole.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::num::NonZeroU32;
use std::time::Duration;

use driftline_api::Limits;
use driftline_core::ByVolatility;
use secrecy::SecretString;

use super::cursor::{Node, Section};
use super::{CacheSettings, Server, StoreSettings};

pub const DEFAULT_LISTEN: SocketAddr = SocketAddr::new(IpAddr::V4(Ipv4Addr::LOCALHOST), 7410);

const fn days(count: u64) -> Duration {
    Duration::from_hours(24 * count)
}

pub(super) fn server(table: Section) -> Server {
    Server {
        listen: table.optional("listen", |node| node.parsed(address)).unwrap_or(DEFAULT_LISTEN),
        drain_delay: table.optional("drain_delay", Node::duration).unwrap_or_default(),
        allowed_origins: table.optional("allowed_origins", |node| node.list(Node::text)).unwrap_or_default(),
    }
}

pub(super) fn limits(table: Section) -> Limits {
    let default = Limits::default();
    Limits {
        connections: table.optional("connections", Node::count).unwrap_or(default.connections),
        concurrent_requests: table.optional("concurrent_requests", Node::count).unwrap_or(default.concurrent_requests),
        buffered_bytes: table.optional("buffered_bytes", Node::count).unwrap_or(default.buffered_bytes),
        rate_per_key: table
            .optional("rate_per_key", Node::count)
            .and_then(NonZeroU32::new)
            .unwrap_or(default.rate_per_key),
    }
}

pub(super) fn store(table: Section) -> StoreSettings {
    StoreSettings {
        url: table.optional("url", store_url).unwrap_or_else(|| "sqlite://driftline.db".into()),
        max_connections: table.optional("max_connections", Node::count).unwrap_or(16),
        migrate: table.optional("migrate", Node::flag).unwrap_or(true),
        log_retention: table.optional("log_retention", Node::period).unwrap_or(Duration::from_mins(15)),
        read_retention: table.optional("read_retention", Node::period).unwrap_or(days(7)),
        idempotency_retention: table.optional("idempotency_retention", Node::period).unwrap_or(days(1)),
        dead_letter_retention: table.optional("dead_letter_retention", Node::period).unwrap_or(days(14)),
        audit_retention: table.optional("audit_retention", Node::period).unwrap_or(days(400)),
    }
}

pub(super) fn cache(table: Section) -> CacheSettings {
    CacheSettings {
        listen: table.optional("listen", Node::flag).unwrap_or(true),
        max_bytes: table.optional("max_bytes", Node::size).unwrap_or(192 << 20),
        poll_interval: table.optional("poll_interval", Node::period).unwrap_or(Duration::from_millis(50)),
    }
}

pub(super) fn by_volatility(table: Section, defaults: ByVolatility) -> ByVolatility {
    ByVolatility {
        categorical: table.optional("categorical", Node::duration).unwrap_or(defaults.categorical),
        slow: table.optional("slow", Node::duration).unwrap_or(defaults.slow),
        fast: table.optional("fast", Node::duration).unwrap_or(defaults.fast),
        transient: table.optional("transient", Node::duration).unwrap_or(defaults.transient),
    }
}

fn address(text: &str) -> Result<SocketAddr, String> {
    let numeric = text.strip_prefix("localhost:").map_or_else(|| text.to_owned(), |port| format!("127.0.0.1:{port}"));
    numeric.parse().map_err(|_| format!(r#"{text:?} is not an IP address and port; write one like "127.0.0.1:7410""#))
}

fn store_url(node: &Node) -> Option<SecretString> {
    let text = node.text()?;
    match text.split_once("://") {
        Some(("sqlite", "")) => node.refuse("names no file; write one like sqlite://driftline.db"),
        Some(("sqlite", _)) => Some(text.into()),
        Some(("postgres" | "postgresql", _)) => match url::Url::parse(&text) {
            Ok(_) => Some(text.into()),
            Err(cause) => node.refuse(format!("is not a URL ({cause}); percent-encode any / ? # @ in the password")),
        },
        _ => node.refuse("must start with sqlite://, postgres:// or postgresql://"),
    }
}
