//! What any response says apart from its record: how old it is, whether to back off, and its body within a limit.

use std::error::Error;
use std::time::{Duration, SystemTime};

use driftline_core::{Lag, Timestamp, Timing};
use reqwest::header::{AGE, DATE, HeaderMap, HeaderName, RETRY_AFTER, WWW_AUTHENTICATE};
use reqwest::{Response, StatusCode};
use serde_json::Value as Json;

use crate::ReadError;

/// HTTP's ages and dates are cut to whole seconds.
const SECOND: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(3600);

/// F5, for an answer that a cache may have kept. `sent` is when the request left.
pub(super) fn lag(headers: &HeaderMap, sent: Timestamp, timing: &Timing) -> Lag {
    let by_age = headers.get_all(AGE).iter().map(|age| {
        let seconds = age.to_str().ok().and_then(|text| text.parse::<u32>().ok());
        seconds.map_or(Timestamp::NEVER, |seconds| sent - Duration::from_secs(seconds.into()) - SECOND)
    });
    // A cache that adds no Age still gives itself away by a date from before the request.
    let by_date = date(headers, DATE).filter(|&date| date + SECOND + timing.max_clock_skew < sent);
    by_age.chain(by_date).min().map_or(Lag::Unknown, |made| Lag::ReplayedTo(made - timing.max_lag))
}

/// Fails if the server asks to be left alone.
pub(super) fn check_pause(response: &Response) -> Result<(), ReadError> {
    let pause = match response.status() {
        StatusCode::TOO_MANY_REQUESTS => Some(retry_after(response.headers()).unwrap_or(SECOND)),
        StatusCode::SERVICE_UNAVAILABLE => retry_after(response.headers()),
        _ => None,
    };
    pause.map_or(Ok(()), |pause| Err(ReadError::Throttled(pause.clamp(SECOND, LONGEST_PAUSE))))
}

/// Some servers hide a record from a caller whose login has failed. Jira says so only in a header of its own.
pub(super) fn check_login(headers: &HeaderMap) -> Result<(), ReadError> {
    let has_failed = headers.get_all("x-seraph-loginreason").iter().any(|reason| reason != "OK");
    if has_failed || headers.contains_key(WWW_AUTHENTICATE) {
        return Err(ReadError::Unavailable("it did not accept the login; check the reader's credentials".into()));
    }
    Ok(())
}

fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let seconds = headers.get(RETRY_AFTER)?.to_str().ok()?.parse().ok();
    seconds.map(Duration::from_secs).or_else(|| {
        let now = date(headers, DATE).unwrap_or_else(|| SystemTime::now().into());
        let micros = date(headers, RETRY_AFTER)?.micros().saturating_sub(now.micros());
        Some(Duration::from_micros(micros.try_into().unwrap_or(0)))
    })
}

fn date(headers: &HeaderMap, name: HeaderName) -> Option<Timestamp> {
    let parsed = jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(headers.get(name)?.as_bytes());
    Some(Timestamp::from_micros(parsed.ok()?.as_microsecond()))
}

pub(super) enum Body {
    Json(Json),
    NotJson,
    TooLarge,
}

/// Stops reading at the limit, whatever length was announced.
pub(super) async fn body(mut response: Response, limit: usize) -> Result<Body, ReadError> {
    let mut bytes = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(unreachable)? {
        if bytes.len() + chunk.len() > limit {
            return Ok(Body::TooLarge);
        }
        bytes.extend_from_slice(&chunk);
    }
    let text = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
    Ok(serde_json::from_slice(text).map_or(Body::NotJson, Body::Json))
}

/// The URL is left out, since it holds an id and may hold a key.
pub(super) fn unreachable(error: reqwest::Error) -> ReadError {
    let error = error.without_url();
    let cause = std::iter::successors(Some(&error as &dyn Error), |&error| error.source()).last();
    ReadError::Unavailable(cause.map(ToString::to_string).unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn headers(pairs: &[(HeaderName, &str)]) -> HeaderMap {
        pairs.iter().map(|(name, value)| (name.clone(), value.parse().unwrap())).collect()
    }

    #[test]
    fn an_answer_is_as_old_as_its_oldest_sign_of_age() {
        let time = |text: &str| format!("2026-03-04T{text}Z").parse::<Timestamp>().unwrap();
        let timing = Timing { max_lag: 2 * SECOND, ..Timing::default() };
        let lag = |pairs: &[_]| lag(&headers(pairs), time("10:15:00.9"), &timing);
        assert_eq!(lag(&[(DATE, "Wed, 04 Mar 2026 10:15:00 GMT")]), Lag::Unknown);
        assert_eq!(lag(&[(AGE, "0"), (AGE, "30")]), Lag::ReplayedTo(time("10:14:27.9")));
        assert_eq!(lag(&[(AGE, "0"), (DATE, "Wed, 04 Mar 2026 10:00:02 GMT")]), Lag::ReplayedTo(time("10:00:00")));
        assert_eq!(lag(&[(AGE, "soon")]), Lag::ReplayedTo(Timestamp::NEVER));
    }

    #[test]
    fn a_date_to_retry_at_is_read_by_the_server_s_own_clock() {
        let pairs = [(DATE, "Wed, 04 Mar 2026 10:15:00 GMT"), (RETRY_AFTER, "Wed, 04 Mar 2026 10:17:00 GMT")];
        assert_eq!(retry_after(&headers(&pairs)), Some(120 * SECOND));
    }
}
