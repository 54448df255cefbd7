//! `driftline eval`, run as its users run it. Nothing here depends on a wait being short, only on its being long enough.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use driftline_tests::service::command;
use driftline_tests::stack::Scratch;
use serde_json::{Value, json};

const EVALS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/evals");
const STARTERS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../evals");
const UPGRADE: &str = r#"steps = [
  { set = "customer:a/b #1", to = { plan = "Growth", since = 2026-03-04 } },
  { learn = "customer:a/b #1.plan" },
  { set = "customer:a/b #1", to = { plan = "<Big & \"bold\">\uFFFF" } },
  { ask = "customer:a/b #1.plan" },
  { ask = "customer:a/b #1.since" },
]"#;

struct Run {
    passed: bool,
    stdout: String,
    stderr: String,
    report: Value,
    junit: String,
}

fn eval(folder: &Scratch, args: &[&str]) -> Result<Run> {
    let mut command = command()?;
    command.current_dir(folder.path()).args(["eval", "--json", "report", "--junit", "junit"]).args(args);
    let output = command.output()?;
    let read = |name| std::fs::read_to_string(folder.join(name)).unwrap_or_default();
    Ok(Run {
        passed: output.status.success(),
        stdout: String::from_utf8(output.stdout)?,
        stderr: String::from_utf8(output.stderr)?,
        report: serde_json::from_str(&read("report")).unwrap_or_default(),
        junit: read("junit"),
    })
}

fn upgrade(args: &[&str]) -> Result<Run> {
    let folder = Scratch::new("eval")?;
    folder.write("upgrade.toml", format!("\u{feff}{}", UPGRADE.replace('\n', "\r\n")))?;
    eval(&folder, &[&["upgrade.toml", "--budget", "1h"], args].concat())
}

/// An agent that gives this reply to everything.
fn always(reply: &str) -> String {
    format!("jq -c --unbuffered '{{id}} + {reply}'")
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn named<'a>(list: &'a Value, name: &str) -> &'a Value {
    items(list).find(|item| item["name"] == name).unwrap_or_else(|| panic!("there is no {name} in {list}"))
}

impl Run {
    fn subject(&self, name: &str) -> &Value {
        named(&self.report["subjects"], name)
    }

    fn answers(&self, subject: &str) -> impl Iterator<Item = &Value> {
        items(&self.subject(subject)["traces"]).flat_map(|trace| items(&trace["answers"]))
    }

    /// Those of the starter traces whose memories declare their dependencies.
    fn declared_answers(&self, subject: &str) -> impl Iterator<Item = &Value> {
        let is_prose = |trace: &Value| trace["name"].as_str().is_some_and(|name| name.starts_with("prose-"));
        let traces = items(&self.subject(subject)["traces"]).filter(move |trace| !is_prose(trace));
        traces.flat_map(|trace| items(&trace["answers"]))
    }

    fn grades(&self, subject: &str, trace: &str) -> Vec<&str> {
        let answers = &named(&self.subject(subject)["traces"], trace)["answers"];
        items(answers).filter_map(|answer| answer["grade"].as_str()).collect()
    }
}

#[test]
fn on_the_starter_set_driftline_keeps_its_budget_and_each_baseline_shows_its_flaw() -> Result<()> {
    let run = eval(&Scratch::new("eval")?, &["--jobs", "7"])?;
    assert!(run.passed, "{}{}", run.stdout, run.stderr);
    let embedded = &run.subject("driftline-refresh")["traces"];
    for file in std::fs::read_dir(STARTERS)? {
        named(embedded, &file?.path().file_stem().context("no name")?.to_string_lossy());
    }
    for subject in ["driftline-refresh", "driftline-flag", "driftline-refuse", "uniform-ttl"] {
        assert_eq!(run.subject(subject)["grades"]["stale_past_budget"], 0, "{subject}");
        assert!(run.stdout.contains(subject));
    }

    let last = |subject, trace| run.grades(subject, trace).pop().unwrap_or_default();
    assert_eq!(last("driftline-refresh", "stalled-feed"), "reread");
    assert_eq!(last("driftline-flag", "stalled-feed"), "flagged");
    for answer in items(&run.subject("driftline-flag")["traces"]).flat_map(|trace| items(&trace["answers"])) {
        assert_eq!(answer["source_reads"], 0, "{answer}");
    }
    assert_eq!(last("driftline-refresh", "source-and-feed-down"), "flagged");
    assert_eq!(last("driftline-refuse", "source-and-feed-down"), "refused");
    let flags = run.declared_answers("driftline-refresh").filter(|answer| answer["grade"] == "flagged");
    assert_eq!(flags.count(), 1, "only a source that is down excuses a flag");
    assert!(run.grades("driftline-refresh", "quiet-source")[1..].contains(&"from_memory"), "the feed saved no read");

    for trace in ["plan-change", "reopened-ticket", "deletion"] {
        assert!(run.grades("no-reconciliation", trace).contains(&"stale_past_budget"), "{trace}");
        assert_eq!(run.grades("events-only", trace)[0], "reread", "{trace}");
    }
    for trace in ["stalled-feed", "stalled-deletion", "change-between-read-and-write"] {
        assert_eq!(last("events-only", trace), "stale_past_budget", "{trace}");
    }
    assert_eq!(run.grades("uniform-ttl", "quiet-source")[1..], ["reread"; 3]);
    Ok(())
}

#[test]
fn a_note_in_prose_is_flagged_exactly_when_it_has_become_false() -> Result<()> {
    let mut traces = Vec::new();
    for file in std::fs::read_dir(STARTERS)? {
        let file = file?;
        if file.file_name().to_string_lossy().starts_with("prose-") {
            traces.push(file.path().display().to_string());
        }
    }
    let args: Vec<_> = traces.iter().map(String::as_str).collect();
    let run = eval(&Scratch::new("eval")?, &args)?;
    assert!(run.passed, "{}{}", run.stdout, run.stderr);
    let truths: Vec<_> = run.answers("no-reconciliation").map(|answer| answer["answer"] == answer["truth"]).collect();
    assert_eq!(truths.len(), 19);
    assert_eq!(truths.iter().filter(|holds| !**holds).count(), 9);
    for (subject, warning) in
        [("driftline-refresh", "flagged"), ("driftline-flag", "flagged"), ("driftline-refuse", "refused")]
    {
        for (answer, holds) in run.answers(subject).zip(&truths) {
            assert_eq!(answer["grade"] == warning, !holds, "{subject}: {answer}");
        }
    }
    Ok(())
}

#[test]
fn a_note_fails_the_run_if_it_states_no_value_or_nothing_tells_of_the_change() -> Result<()> {
    let trace = |note: &str, feed: &str| {
        format!(
            r#"steps = [
              {{ set = "customer:42", to = {{ plan = "Growth" }} }},
              {{ learn = "customer:42.plan", note = "{note}" }},
              {{ feed = "{feed}" }},
              {{ set = "customer:42", to = {{ plan = "Starter" }} }},
              {{ wait = "budget" }},
              {{ ask = "customer:42.plan" }},
            ]"#
        )
    };
    let folder = Scratch::new("eval")?;
    folder.write("implied.toml", trace("Gets priority support.", "resumed"))?;
    folder.write("stalled.toml", trace("On Growth.", "stalled"))?;
    let run = eval(&folder, &["implied.toml", "stalled.toml"])?;
    assert!(!run.passed, "{}", run.stdout);
    assert_eq!(run.grades("driftline-refresh", "implied.toml"), ["stale_past_budget"]);
    assert_eq!(run.grades("driftline-refresh", "stalled.toml"), ["flagged"]);
    assert_eq!(run.grades("driftline-flag", "stalled.toml"), ["stale_past_budget"]);
    Ok(())
}

#[test]
fn an_agent_is_given_the_note_to_store_and_can_read_foreign_keys() -> Result<()> {
    let folder = Scratch::new("eval")?;
    let trace = r#"steps = [
      { set = "customer:42", to = { name = "Ana" } },
      { set = "address:7", to = { city = "Denver" }, belongs_to = "customer:42" },
      { learn = "address:7.city", note = "Lives in Denver.", about = "customer:42" },
      { ask = "address:7.customer_id" },
    ]"#;
    folder.write("note.toml", trace)?;
    let run =
        eval(&folder, &["note.toml", "--agent", &format!("tee requests | '{EVALS}/agent.sh'"), "--min-correct", "1"])?;
    assert!(run.passed, "{}{}", run.stdout, run.stderr);
    assert_eq!(run.subject("uniform-ttl")["traces"][0]["answers"][0]["answer"], json!({ "value": "42" }));
    let requests = std::fs::read_to_string(folder.join("requests"))?;
    let remember: Value = serde_json::from_str(requests.lines().nth(2).context("too few requests")?)?;
    assert_eq!(remember["note"], "Lives in Denver.");
    assert_eq!(remember["about"], "customer:42");
    Ok(())
}

#[test]
fn within_the_budget_a_ttl_misses_a_change_that_the_feed_has_reported() -> Result<()> {
    let run = upgrade(&[])?;
    assert!(run.passed, "{}", run.stderr);
    assert_eq!(run.grades("uniform-ttl", "upgrade.toml"), ["stale_within_budget", "from_memory"]);
    assert_eq!(run.grades("driftline-refresh", "upgrade.toml"), ["reread", "from_memory"]);
    assert_eq!(run.subject("uniform-ttl")["source_reads"], 1);
    assert_eq!(run.subject("uniform-ttl")["traces"][0]["answers"][1]["truth"], json!({ "value": "2026-03-04" }));
    Ok(())
}

#[test]
fn the_example_agent_passes_and_its_reads_through_driftline_are_counted() -> Result<()> {
    let run = upgrade(&["--agent", &format!("'{EVALS}/agent.sh'"), "--min-correct", "1"])?;
    assert!(run.passed, "{}{}", run.stdout, run.stderr);
    assert_eq!(run.grades("agent", "upgrade.toml"), ["reread", "from_memory"]);
    assert!(run.junit.contains(r#"<testsuite name="agent" tests="2" failures="0""#), "{}", run.junit);
    Ok(())
}

#[test]
fn an_agent_that_always_reads_the_source_is_charged_for_each_read() -> Result<()> {
    let agent = r#"read -r start; source=$(printf %s "$start" | jq -r .source); echo '{"id":1}'
        while read -r line; do
            curl -fsS --noproxy '*' "$source/customer/a%2Fb%20%231" | jq -c --argjson r "$line" '{id: $r.id, value: .[$r.field]}'
        done"#;
    let run = upgrade(&["--agent", agent])?;
    assert!(run.passed, "{}{}", run.stdout, run.stderr);
    assert_eq!(run.grades("agent", "upgrade.toml"), ["reread", "reread"]);
    assert_eq!(run.subject("agent")["source_reads"], 4);
    Ok(())
}

#[test]
fn the_thresholds_decide_the_exit_status_and_the_reports_are_still_written() -> Result<()> {
    let stubborn = always(r#"{value: "Growth"}"#);
    let run = upgrade(&["--agent", &stubborn])?;
    assert!(!run.passed && run.stderr.contains("agent scores 0.500, below --threshold 1"), "{}", run.stderr);
    assert_eq!(run.grades("agent", "upgrade.toml"), ["stale_within_budget", "stale_past_budget"]);
    assert!(upgrade(&["--agent", &stubborn, "--threshold", "0.5"])?.passed);

    let run = upgrade(&["--agent", &always("{refused: true}"), "--min-correct", "0.1"])?;
    assert!(!run.passed && run.stderr.contains("below --min-correct"), "{}", run.stderr);

    let run = upgrade(&["--agent", &always("{gone: true}")])?;
    assert_eq!(run.grades("agent", "upgrade.toml"), ["stale_within_budget"; 2]);

    let junit = upgrade(&["--agent", &always("{value: 1}")])?.junit;
    assert!(junit.contains(r#"is &quot;&lt;Big &amp; \&quot;bold\&quot;&gt;\u{ffff}&quot;, but"#), "{junit}");
    assert!(junit.contains(r#"tests="2" failures="2""#), "{junit}");
    Ok(())
}

#[test]
fn a_broken_agent_is_an_error_that_says_what_it_did() -> Result<()> {
    for (agent, timeout, expected) in [
        ("exit 3", "90s", "upgrade.toml: the agent ended (exit status: 3) before it replied to `start`"),
        ("echo Loading...", "90s", "not a JSON object on one line: Loading..."),
        ("echo '{}'", "90s", r#"must repeat "id": 1"#),
        ("head -c 2000000 /dev/zero", "90s", "longer than 1 MiB"),
        ("sleep 600; true", "50ms", "did not reply to `start` within 50ms"),
        (&always("{}"), "90s", "step 2: the agent's reply to `learn` needs exactly one of"),
    ] {
        let run = upgrade(&["--agent", agent, "--agent-timeout", timeout])?;
        assert!(!run.passed && run.stderr.contains(expected), "{agent}: {}", run.stderr);
    }
    Ok(())
}

#[test]
fn every_bad_trace_is_reported_with_its_file_line_and_cause() -> Result<()> {
    let folder = Scratch::new("eval")?;
    let cases = [
        (
            r#"{ ask = "customer:42.plann" }"#,
            r#"no earlier step sets a field "plann" of customer (did you mean "plan"?)"#,
        ),
        (r#"{ ask = "customer:43.plan" }"#, "no earlier step sets customer:43"),
        (r#"{ aks = "customer:42.plan" }"#, "unknown field `aks`"),
        (r#"{ wait = "soon" }"#, r#""soon" is not a duration"#),
        (r#"{ wait = "1s", feed = "stalled" }"#, "a step does one thing"),
        (r#"{ set = "customer:42", to = { "a b" = 1 } }"#, r#""a b" is not a name"#),
        (r#"{ set = "order:1", to = {}, belongs_to = "customer:43" }"#, "no earlier step sets customer:43"),
        (
            r#"{ set = "order:1", to = { customer_id = 42 }, belongs_to = "customer:42" }"#,
            r#"`belongs_to` needs the field "customer_id" for itself"#,
        ),
        (r#"{ learn = "customer:42.plan", note = " " }"#, "the `note` is empty"),
        (r#"{ learn = "customer:42.plan", about = "customer:42" }"#, "`belongs_to` goes only with `set`"),
    ];
    for (n, (step, _)) in cases.iter().enumerate() {
        let text = format!("steps = [\r\n{{ set = 'customer:42', to = {{ plan = 1 }} }},\r\n{step},\r\n]");
        folder.write(&format!("{n}.toml"), text)?;
    }
    folder.write("bad.json", "\u{feff}{\"steps\": [\n{\"feed\": \"off\"}\n]}")?;
    folder.write("idle.toml", "\nsteps = []")?;
    let run = eval(&folder, &["."])?;
    assert!(!run.passed);
    let expected = cases.iter().enumerate().map(|(n, (_, cause))| format!("{n}.toml:3: {cause}"));
    for line in expected.chain(["bad.json:2: a feed is", "idle.toml:2: the steps ask nothing"].map(String::from)) {
        assert!(run.stderr.contains(&line), "no {line} in {}", run.stderr);
    }
    Ok(())
}

#[test]
fn the_converter_makes_traces_that_play_and_keeps_them_out_of_the_checkout() -> Result<()> {
    let folder = Scratch::new("eval")?;
    let order = |status| json!({ "order_id": "#1", "user_id": "u", "status": status });
    let user = json!({ "user_id": "u", "email": "u@example.com", "orders": ["#1"] });
    folder.write("db", json!({ "users": { "u": user }, "orders": { "#1": order("pending") } }).to_string())?;
    let change = |from| json!({ "task": "7", "table": "orders", "before": order(from), "after": order("cancelled") });
    let convert = |from, to: &Path| -> Result<String> {
        folder.write("changes", change(from).to_string())?;
        let mut converter = Command::new(format!("{EVALS}/tau2-traces"));
        Ok(String::from_utf8(converter.current_dir(folder.path()).args(["db", "changes"]).arg(to).output()?.stderr)?)
    };
    assert!(convert("pending", &Path::new(EVALS).join("out"))?.contains("outside the checkout"));
    assert!(convert("delivered", Path::new("out"))?.contains("does not start from the row"));
    assert_eq!(convert("pending", Path::new("out"))?, "");

    let run = eval(&folder, &["out/healthy", "out/stalled", "--budget", "200ms"])?;
    assert!(run.passed, "{}{}", run.stdout, run.stderr);
    assert_eq!(run.grades("events-only", "out/healthy/task-7.json")[..2], ["reread", "from_memory"]);
    assert_eq!(run.grades("events-only", "out/stalled/task-7.json")[4..], ["stale_past_budget", "from_memory"]);
    Ok(())
}
