//! The source database: whether the entity types fit it, and whether its clock agrees with ours.

use driftline_core::{EntityType, ValuesFrom, did_you_mean, split_path};
use driftline_readers::inspect::{Database, Kind, Table};
use driftline_readers::{ReadError, Reader, Settings, TableShape};
use secrecy::ExposeSecret;
use tokio::net::TcpStream;
use url::{Host, Url};

use super::Exam;
use crate::checks::report::{Level, NO_READS, Report};
use crate::commands::init::toml_key;

const PROXY_VARIABLES: [&str; 6] = ["HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy", "ALL_PROXY", "all_proxy"];

/// Makes the checks that `serve` makes as it starts.
pub async fn fit(exam: &Exam<'_>, settings: &Settings, report: &mut Report) {
    let mut settings = settings.clone();
    settings.timeout = exam.args.timeout;
    let reader = match Reader::open(&exam.source.name, &settings) {
        Ok(reader) => reader,
        Err(error) => return unreachable(exam, &error, report),
    };
    for ty in exam.types.iter().filter(|ty| ty.values == ValuesFrom::Reader) {
        match reader.describe(ty).await {
            // An HTTP source has no list of columns to compare with.
            Ok(shape) if exam.database.is_some() => fields(ty, &shape, report),
            Ok(_) => {}
            Err(ReadError::Mapping(problem)) => {
                let fix = format!("correct [entities.{}], or remove it", ty.name);
                report.error("reader", problem, fix, "the service refuses to start");
            }
            Err(error) => return unreachable(exam, &error, report),
        }
    }
}

/// Whether an HTTP source accepts a connection. No request is sent, since no id is known to ask for.
pub async fn listens(exam: &Exam<'_>, settings: &Settings, report: &mut Report) {
    let url = Url::parse(settings.url.expose_secret()).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let Some((host, port)) = url.as_ref().and_then(|url| url.host().zip(url.port_or_known_default())) else { return };
    let cause = match tokio::time::timeout(exam.args.timeout, TcpStream::connect(format!("{host}:{port}"))).await {
        Ok(Ok(_)) => {
            return report.pass("reader", "its host accepts a connection; paths and credentials were not tried");
        }
        Ok(Err(error)) => error.to_string(),
        Err(_) => "the connection timed out".into(),
    };
    let is_local = match host {
        Host::Ipv4(address) => address.is_loopback(),
        Host::Ipv6(address) => address.is_loopback(),
        Host::Domain(name) => name == "localhost",
    };
    if !is_local && PROXY_VARIABLES.iter().any(|name| std::env::var_os(name).is_some_and(|it| !it.is_empty())) {
        let fix = format!("check that the proxy reaches sources.{}.reader.url", exam.source.name);
        return report.warn("reader", format!("cannot be reached without the proxy: {cause}"), fix, NO_READS);
    }
    unreachable(exam, &ReadError::Unavailable(cause), report);
}

pub fn unreachable(exam: &Exam, error: &ReadError, report: &mut Report) {
    let fix = format!("start the source, or correct sources.{}.reader.url", exam.source.name);
    report.error("reader", format!("cannot be reached: {}", super::cause(error)), fix, NO_READS);
}

fn fields(ty: &EntityType, shape: &TableShape, report: &mut Report) {
    let columns = || shape.columns.iter().map(|(name, _)| &**name);
    for (name, field) in ty.fields.iter().filter(|(name, _)| !columns().any(|it| it == split_path(name).0)) {
        let hint = did_you_mean(name, columns().filter(|column| !ty.fields.contains_key(*column)));
        let (level, weaker) = match field.exclude && !hint.is_empty() {
            true => (Level::Error, "the exclusion hides nothing, and the service refuses to start"),
            false => (Level::Warning, "the field's settings apply to nothing"),
        };
        let fix = format!("rename or remove entities.{}.fields.{}", ty.name, toml_key(name));
        report.add(level, "reader", format!("{} has no column {name:?}{hint}", ty.table.0), fix, weaker);
    }
}

pub fn tables(exam: &Exam, database: &Database, report: &mut Report) {
    for ty in &exam.types {
        let Some(table) = database.find(&ty.table) else { continue };
        if ty.values == ValuesFrom::Reader {
            access(database, table, report);
        }
        key(ty, table, report);
        inputs(ty, database, report);
    }
    report.pass("reader", "every entity type fits its table");
}

fn inputs(ty: &EntityType, database: &Database, report: &mut Report) {
    let fix = format!("correct entities.{}.changes_with", ty.name);
    for input in &ty.changes_with {
        let name = &input.table.0;
        let Some(table) = database.find(&input.table) else {
            report.error("reader", format!("there is no table {name}"), &fix, "F15: the feed never extends the view");
            continue;
        };
        for column in input.by.iter().filter(|column| table.column(column).is_none()) {
            let weaker = "F15: each of its events makes the whole view stale";
            report.error("reader", format!("{name} has no column {column:?}"), &fix, weaker);
        }
    }
}

fn access(database: &Database, table: &Table, report: &mut Report) {
    let (name, dialect) = (table.qualified(), database.dialect);
    if !table.readable {
        let fix = dialect.grant("SELECT", table, &database.user);
        report.error("reader", format!("the role may not read {name}, or use its schema"), fix, NO_READS);
    }
    if table.hides_rows {
        let weaker = "F5: a hidden row is reported `gone`, though it exists";
        let message = format!("row-level security can hide rows of {name} from the role");
        report.error("reader", message, dialect.bypass_row_security(&database.user), weaker);
    }
}

fn key(ty: &EntityType, table: &Table, report: &mut Report) {
    let in_key = |column: &String| ty.key.iter().any(|key| **key == **column);
    let mut indexes = table.unique.iter().chain([&table.primary_key]).filter(|columns| !columns.is_empty());
    let exists = ty.key.iter().all(|column| table.column(column).is_some());
    if exists && table.kind != Kind::View && !indexes.any(|columns| columns.iter().all(in_key)) {
        let fix = match &table.primary_key[..] {
            [] => format!("add a unique index on {:?} to {}", ty.key, table.qualified()),
            primary => format!("set entities.{}.key = {primary:?}, or add a unique index on {:?}", ty.name, ty.key),
        };
        let weaker = "two rows can share an id, and one can be served for the other";
        report.warn("reader", format!("nothing makes the key of {} unique", ty.name), fix, weaker);
    }
}

pub fn clock(exam: &Exam, database: &Database, report: &mut Report) {
    let Some(clock) = database.clock else { return };
    let apart = std::time::Duration::from_micros(clock.ahead_micros.unsigned_abs());
    let side = if clock.ahead_micros < 0 { "behind" } else { "ahead of" };
    let (millis, margin) = (apart.as_millis(), clock.margin.as_millis() + 1);
    let message = format!("the source is {millis} ms {side} this machine, give or take {margin} ms");
    if apart > exam.source.timing.max_clock_skew + clock.margin {
        skewed(exam, message, millis + margin, report);
    } else {
        report.pass("clock", message);
    }
}

pub fn skewed(exam: &Exam, message: String, millis: u128, report: &mut Report) {
    let fix =
        format!("synchronize the clocks, or set sources.{}.max_clock_skew = \"{}ms\"", exam.source.name, millis + 100);
    report.error("clock", message, fix, "the guarantee itself: `as_of` can be later than the evidence");
}
