//! Types the commands of "Getting started" into a shell, and expects what it shows.

use anyhow::{Context, Result, ensure};
use driftline_tests::service::{Api, PATIENCE, command};
use driftline_tests::stack::{Child, Connect, Kafka, Postgres, eventually};

use super::operator::Operator;

const GUIDE: &str = include_str!("../../../docs/getting-started.md");
pub const DATABASE: &str = "crm";
/// These only look, and a reader would run them again if they came too early.
const REPEATABLE: [&str; 2] = ["driftline doctor", "/v1/context"];

/// What is running at the end of the guide.
pub struct Followed {
    pub operator: Operator,
    pub service: Child,
    /// With no key.
    pub api: Api,
}

/// Each command, with the lines that the guide shows for it.
fn steps() -> Vec<(&'static str, Vec<&'static str>)> {
    let blocks = GUIDE.split("```console\n").skip(1).filter_map(|rest| rest.split("```").next());
    let mut steps = Vec::new();
    for line in blocks.flat_map(str::lines) {
        if let Some(typed) = line.strip_prefix("$ ") {
            steps.push((typed, Vec::new()));
        } else if let Some((_, shown)) = steps.last_mut() {
            shown.push(line);
        }
    }
    steps
}

fn squeezed(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// Each command has a shell of its own, so variables are kept in a file.
async fn type_in(operator: &Operator, typed: &str, shown: &[&str]) -> Result<()> {
    let program = command()?.get_program().to_string_lossy().into_owned();
    let script = format!("driftline() {{ '{program}' \"$@\"; }}\nsource ./exported\n{typed}\nexport -p > exported");
    let mut shell = tokio::process::Command::new("bash");
    shell.args(["-e", "-o", "pipefail", "-c", &script]).envs(operator.env.clone()).current_dir(operator.folder.path());
    let output = shell.output().await?;
    let said = String::from_utf8([output.stdout, output.stderr].concat())?;
    println!("$ {typed}\n{said}");
    ensure!(output.status.success(), "{typed} failed: {said}");
    for part in shown.iter().flat_map(|line| line.split('…')) {
        ensure!(squeezed(&said).contains(&squeezed(part)), "{typed} did not say {part:?}, but:\n{said}");
    }
    Ok(())
}

pub async fn follow(connect: &Connect) -> Result<Followed> {
    let (postgres, kafka) = tokio::join!(Postgres::shared(), Kafka::shared());
    let url = postgres.create_database(DATABASE).await?;
    postgres.execute(DATABASE, include_str!("../../../docs/retail.sql")).await?;
    let mut operator = Operator::new()?;
    operator.folder.write("exported", "")?;
    operator.env = vec![
        ("CRM_URL".into(), url.clone()),
        ("PATH".into(), format!("{}:{}", postgres.bin_dir().display(), std::env::var("PATH")?)),
        ("no_proxy".into(), "*".into()),
    ];
    let here = [
        ("postgres://app:secret@localhost/crm", url),
        ("localhost:9092", format!("{} --listen {}", kafka.brokers(), operator.listen)),
        ("http://localhost:8083", connect.url().to_owned()),
        ("127.0.0.1:7410", operator.listen.clone()),
        ("=debezium", "=postgres".to_owned()),
    ];
    let mut running = None;
    for (typed, shown) in steps() {
        let typed = here.iter().fold(typed.to_owned(), |typed, (example, real)| typed.replace(example, real));
        if typed == "driftline serve &" {
            running = Some(operator.serve().await?);
        } else if REPEATABLE.iter().any(|part| typed.contains(part)) {
            eventually(&typed, PATIENCE, async || type_in(&operator, &typed, &shown).await).await?;
        } else {
            type_in(&operator, &typed, &shown).await?;
        }
    }
    let (service, api) = running.context("the guide never serves")?;
    Ok(Followed { operator, service, api })
}
