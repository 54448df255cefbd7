//! What went stale, as server-sent events.

use std::convert::Infallible;
use std::time::{Duration, Instant};

use axum::extract::State;
use axum::http::HeaderMap;
use axum::response::sse::{Event, KeepAlive, Sse};
use driftline_knowledge::{ChangeFeed, Interest, Notices};
use futures::{Stream, StreamExt, stream};
use serde::Deserialize;
use utoipa::IntoParams;

use super::Shared;
use crate::access::Access;
use crate::extract::{Query, Token};
use crate::keys::Scope;
use crate::problem::Problem;

/// A subscriber with nothing to hear still needs its place moved on, or the log would expire under it.
const BOOKMARK_EVERY: Duration = Duration::from_secs(15);

type Events = Box<dyn Iterator<Item = Event> + Send>;

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct ChangesQuery {
    /// A receipt's token or an event's id to resume after. `Last-Event-ID` overrides it. The default is now.
    #[param(value_type = Option<String>)]
    after: Option<Token>,
    /// An entity, as `type:id`. Only its changes are told, and those of the memories about it.
    about: Option<String>,
    /// Of memories, only this user's are told and, with `about`, the shared ones.
    user_id: Option<String>,
}

/// One server-sent event.
#[derive(utoipa::ToSchema)]
#[expect(dead_code, reason = "it only describes the stream")]
struct ServerEvent {
    /// `ready`, `stale`, `memory` or `reset`. An event with none only moves the place to resume from.
    event: Option<String>,
    id: Option<String>,
    /// JSON. In a `stale` event, a `Notice`; in a `memory` event, a `MemoryNotice`.
    data: Option<String>,
}

/// Follow what goes stale.
///
/// Each `stale` event holds one `Notice`, and each `memory` event one `MemoryNotice`. A `reset` event says that the log
/// no longer reaches back to the given place, so anything may have changed. The stream ends when the replica stops or loses its store; resume on any other.
#[utoipa::path(get, path = "/v1/changes", tag = "knowledge", params(ChangesQuery),
    responses((status = 200, description = "Server-sent events", content_type = "text/event-stream", body = ServerEvent)))]
pub async fn changes(
    State(app): Shared,
    access: Access,
    headers: HeaderMap,
    Query(query): Query<ChangesQuery>,
) -> Result<Sse<impl Stream<Item = Result<Event, Infallible>>>, Problem> {
    let caller = access.require_within_reach(&Scope::Read)?.clone();
    let resumed = headers.get("last-event-id").map(|id| id.to_str().unwrap_or_default().parse()).transpose();
    let resumed = resumed.map_err(|cause: String| Problem::bad_request(format!("Last-Event-ID: {cause}")))?;
    caller.user(query.user_id.as_deref())?;
    let about = app.knowledge.memories.named(&caller, "about", query.about.as_deref()).await?;
    let interest = Interest { about, user_id: query.user_id };
    let feed =
        ChangeFeed::open(app.knowledge.clone(), caller, interest, resumed.or(query.after.map(|token| token.0))).await?;

    let ready = Event::default().event("ready").id(feed.cursor().to_string()).data("{}");
    let draining = app.draining.clone().cancelled_owned();
    let events = stream::unfold(
        (app, access, feed, Instant::now()),
        |(app, access, mut feed, mut marked)| async move {
            let notices = feed.next().await.ok()?;
            let is_silent = matches!(&notices, Notices::Commit { notices, dirtied, .. } if notices.is_empty() && dirtied.is_empty());
            let mut events = render(notices);
            if is_silent && marked.elapsed() > BOOKMARK_EVERY {
                events = one(Event::default().id(feed.cursor().to_string()));
                marked = Instant::now();
            }
            access.still_holds(&app).await.then(|| (stream::iter(events), (app, access, feed, marked)))
        },
    );
    let events = stream::iter([ready]).chain(events.flatten()).take_until(draining).map(Ok);
    Ok(Sse::new(events).keep_alive(KeepAlive::default()))
}

/// Each event is made only when the subscriber takes it.
fn render(notices: Notices) -> Events {
    let (cursor, notices, dirtied) = match notices {
        Notices::Reset { cursor } => return one(Event::default().event("reset").id(cursor.to_string()).data("{}")),
        Notices::Commit { cursor, notices, dirtied, .. } => (cursor, notices, dirtied),
    };
    let count = notices.len() + dirtied.len();
    let stale = notices.into_iter().filter_map(|notice| Event::default().event("stale").json_data(notice).ok());
    let dirtied = dirtied.into_iter().filter_map(|notice| Event::default().event("memory").json_data(notice).ok());
    // Only the last has the id, so a subscriber cut off inside a commit hears all of it again.
    Box::new(
        stale
            .chain(dirtied)
            .zip(1..)
            .map(move |(event, n)| if n == count { event.id(cursor.to_string()) } else { event }),
    )
}

fn one(event: Event) -> Events {
    Box::new([event].into_iter())
}
