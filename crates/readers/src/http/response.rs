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
const QUOTA_PAUSE: Duration = Duration::from_secs(60);
const REMAINING: [&str; 3] = ["ratelimit-remaining", "x-ratelimit-remaining", "x-rate-limit-remaining"];
const RESET: [&str; 3] = ["ratelimit-reset", "x-ratelimit-reset", "x-rate-limit-reset"];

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
    pause_asked(response.status(), response.headers()).map_or(Ok(()), |pause| Err(ReadError::Throttled(pause)))
}

/// How long a server asks to be left alone.
pub fn pause_asked(status: StatusCode, headers: &HeaderMap) -> Option<Duration> {
    let is_used_up = REMAINING.iter().any(|name| headers.get(*name).is_some_and(|left| left == "0"));
    let until_reset = || retry_after(headers).or_else(|| reset(headers)).or(Some(SECOND));
    let pause = match status {
        StatusCode::TOO_MANY_REQUESTS => until_reset(),
        StatusCode::FORBIDDEN if is_used_up => until_reset(),
        StatusCode::FORBIDDEN | StatusCode::SERVICE_UNAVAILABLE => retry_after(headers),
        _ => None,
    };
    pause.map(|pause| pause.clamp(SECOND, LONGEST_PAUSE))
}

/// Salesforce says only in the body of a 403 that a quota is used up. Its day is a rolling one, so it gives no time.
pub(super) async fn check_quota(refusal: Response) -> Result<(), ReadError> {
    match body(refusal, 4096).await? {
        Body::Json(errors) if errors[0]["errorCode"] == "REQUEST_LIMIT_EXCEEDED" => {
            Err(ReadError::Throttled(QUOTA_PAUSE))
        }
        _ => Ok(()),
    }
}

/// Vendors give the end of their window as seconds from now, as seconds since 1970, or as a time.
fn reset(headers: &HeaderMap) -> Option<Duration> {
    let text = |name: &str| headers.get(name)?.to_str().ok();
    let Some(reset) = RESET.into_iter().find_map(text) else {
        return text("x-hubspot-ratelimit-interval-milliseconds")?.parse().ok().map(Duration::from_millis);
    };
    let now = date(headers, DATE).unwrap_or_else(|| SystemTime::now().into());
    let end = match reset.parse::<u32>() {
        Ok(seconds) if seconds < 1_000_000_000 => return Some(Duration::from_secs(seconds.into())),
        Ok(seconds) => Timestamp::from_millis(i64::from(seconds) * 1000),
        Err(_) => Timestamp::from_micros(reset.parse::<jiff::Timestamp>().ok()?.as_microsecond()),
    };
    Some(end.since(now))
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
    let text = headers.get(RETRY_AFTER)?.to_str().ok()?;
    let is_number = !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
    let seconds = is_number.then(|| text.parse().unwrap_or(u64::MAX));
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
    fn each_vendor_s_way_to_ask_for_a_pause_is_read() {
        for (status, name, value, seconds) in [
            (429, "ratelimit-reset", "41", Some(41)),
            (429, "x-ratelimit-reset", "2026-03-04T10:17Z", Some(120)),
            (429, "x-ratelimit-reset", "1772619330", Some(30)),
            (429, "x-hubspot-ratelimit-interval-milliseconds", "10000", Some(10)),
            (403, "x-ratelimit-remaining", "0", Some(1)),
            (403, "retry-after", "7", Some(7)),
            (403, "x-ratelimit-remaining", "5", None),
            (200, "ratelimit-reset", "41", None),
        ] {
            let headers = headers(&[(DATE, "Wed, 04 Mar 2026 10:15:00 GMT"), (HeaderName::from_static(name), value)]);
            let pause = pause_asked(StatusCode::from_u16(status).unwrap(), &headers);
            assert_eq!(pause, seconds.map(Duration::from_secs), "{status} {name}: {value}");
        }
    }

    #[test]
    fn a_date_to_retry_at_is_read_by_the_server_s_own_clock() {
        let pairs = [(DATE, "Wed, 04 Mar 2026 10:15:00 GMT"), (RETRY_AFTER, "Wed, 04 Mar 2026 10:17:00 GMT")];
        assert_eq!(retry_after(&headers(&pairs)), Some(120 * SECOND));
    }
}
