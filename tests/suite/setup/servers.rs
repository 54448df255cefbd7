//! `init` and `doctor` against real Postgres, Kafka and Debezium.

mod guide;
mod operator;
mod retail;

use anyhow::{Result, ensure};
use driftline_tests::service::PATIENCE;
use driftline_tests::stack::{Connect, Kafka, MySql, Postgres, eventually, unique_name};
use operator::{Operator, assert_has};
use reqwest::Method;
use serde_json::Value;
use tokio::sync::OnceCell;

const SCHEMA: &str = "
    CREATE TYPE plan AS ENUM ('Growth', 'Enterprise');
    CREATE TABLE customers (id int PRIMARY KEY, email text UNIQUE, plan plan, balance numeric(12, 2),
                            password_hash text, created_at timestamp);
    CREATE TABLE tickets (id int PRIMARY KEY, customer_id int REFERENCES customers, status text);
    CREATE TABLE audit_log (line text);
    INSERT INTO customers VALUES (42, 'ana@example.com', 'Growth', 60419.76, 'hunter2', '2026-03-04 10:15');
    INSERT INTO tickets VALUES (881, 42, 'open');";

struct Crm {
    /// Of the database and the connector.
    name: String,
    url: String,
    postgres: &'static Postgres,
    kafka: &'static Kafka,
    connect: &'static Connect,
}

impl Crm {
    async fn new(more_sql: &str) -> Result<Self> {
        static CONNECT: OnceCell<Connect> = OnceCell::const_new();
        let (postgres, kafka) = tokio::join!(Postgres::shared(), Kafka::shared());
        let (connect, name) = (CONNECT.get_or_try_init(|| Connect::start(kafka)).await?, unique_name("crm"));
        let url = postgres.create_database(&name).await?.replace("postgres@", "postgres:hunter2@");
        postgres.execute(&name, &[SCHEMA, more_sql].concat()).await?;
        Ok(Self { name, url, postgres, kafka, connect })
    }

    async fn sql(&self, sql: &str) -> Result<()> {
        self.postgres.execute(&self.name, sql).await
    }

    async fn add_connector(&self, settings: &[(&str, &str)], last_table: &str) -> Result<()> {
        self.connect.add_postgres_connector(&self.name, self.postgres, &self.name, settings).await?;
        self.wait_for_rows(last_table).await
    }

    async fn wait_for_rows(&self, table: &str) -> Result<()> {
        let topic = format!("{}.public.{table}", self.name);
        let written = async || {
            let topics = self.connect.request(Method::GET, &format!("/connectors/{}/topics", self.name), None).await?;
            ensure!(topics.to_string().contains(&topic), "{topics}");
            Ok(())
        };
        eventually(&topic, PATIENCE, written).await
    }

    async fn init(&self) -> Result<(Operator, String)> {
        let mut operator = Operator::new()?;
        let said = operator.init(&["--database", &self.url, "--brokers", self.kafka.brokers()]).await?;
        let variable = format!("{}_URL", self.name.to_uppercase());
        assert_has(&said, &[&format!("export {variable}=...")]);
        assert!(
            !(said.clone() + &operator.read("driftline.toml")? + &operator.read("connector.json")?).contains("hunter2")
        );
        operator.env.push((variable, self.url.clone()));
        Ok((operator, said))
    }

    async fn finish(self) -> Result<()> {
        self.connect.request(Method::DELETE, &format!("/connectors/{}", self.name), None).await.map(drop)
    }
}

#[tokio::test]
async fn from_a_running_connector_to_a_fresh_lookup_with_no_editing() -> Result<()> {
    let crm = Crm::new("").await?;
    crm.add_connector(&[], "tickets").await?;
    let (operator, said) = crm.init().await?;
    assert!(!said.contains("Found no rows") && said.contains("fill in each"), "{said}");
    crm.sql(&operator.read("heartbeat.sql")?).await?;
    crm.wait_for_rows("cdc_heartbeat").await?;

    let (code, report, _) = operator.run(&["doctor", "--connect", crm.connect.url(), "--timeout", "60s"]).await?;
    assert_eq!(code, Some(0), "{report}");
    assert_has(&report, &["heartbeat: a row arrived", "clock: the source is"]);
    assert!(!operator.folder.join("driftline.db").exists());

    let (_process, api) = operator.serve().await?;
    let first = api.until("/v1/knowledge/customer/42", |answer| answer["freshness"] == "fresh").await?;
    assert_eq!(first["fields"]["balance"]["value"].to_string(), "60419.76");
    assert!(first["fields"].get("password_hash").is_none(), "{first}");
    assert_has(&operator.run(&["get", "customer:42"]).await?.1, &["Growth"]);

    // The field's budget is an hour, so only the feed can bring this about.
    crm.sql("UPDATE customers SET plan = 'Enterprise'").await?;
    let path = "/v1/knowledge/customer/42?fields=plan";
    let plan = |answer: &Value, key: &str| answer["fields"]["plan"][key].clone();
    api.until(path, |answer| plan(answer, "value") == "Enterprise").await?;
    // A read made just after the start is never extended (F4), so a shorter budget has to bring a later one.
    api.until(&format!("{path}&max_age=10s"), |answer| plan(answer, "basis") == "feed").await?;
    assert_has(&api.look("customer/42/tickets").await?.to_string(), &["ticket:881"]);
    crm.finish().await
}

#[tokio::test]
async fn the_connector_that_init_writes_runs_and_leaves_doctor_nothing_to_say() -> Result<()> {
    let crm = Crm::new(
        r#"ALTER TABLE tickets REPLICA IDENTITY FULL;
           CREATE TABLE "Gift Cards" (code text NOT NULL UNIQUE); INSERT INTO "Gift Cards" VALUES ('a');
           CREATE TABLE visits (id int PRIMARY KEY) PARTITION BY RANGE (id);
           CREATE TABLE visits_0 PARTITION OF visits DEFAULT; INSERT INTO visits VALUES (1);"#,
    )
    .await?;
    let (operator, said) = crm.init().await?;
    assert_has(&said, &["Found no rows", "< connector.json"]);
    crm.sql(&operator.read("heartbeat.sql")?).await?;
    let body = operator.read("connector.json")?.replace("${DEBEZIUM_USER}", "postgres");
    let body = serde_json::from_str(&body.replace("${DEBEZIUM_PASSWORD}", "hunter2"))?;
    crm.connect.request(Method::POST, "/connectors", Some(&body)).await?;
    for table in ["Gift_Cards", "cdc_heartbeat", "customers", "tickets", "visits"] {
        crm.wait_for_rows(table).await?;
    }
    crm.connect.wait_until_streaming(&crm.name).await?;
    assert_eq!(operator.doctor(&["--connect", crm.connect.url(), "--timeout", "60s"]).await?, "");
    crm.finish().await
}

#[tokio::test]
async fn doctor_names_the_fixes_for_a_broken_set_up() -> Result<()> {
    let role = unique_name("reader");
    let crm = Crm::new(&format!(
        "CREATE TABLE cdc_heartbeat (id int PRIMARY KEY, beat_at timestamptz); INSERT INTO cdc_heartbeat VALUES (1);
         ALTER TABLE tickets ADD loud text GENERATED ALWAYS AS (upper(status)) STORED;
         CREATE ROLE {role} LOGIN; GRANT SELECT ON customers, tickets TO {role};
         ALTER TABLE customers ENABLE ROW LEVEL SECURITY;
         CREATE PUBLICATION dbz_publication FOR TABLE customers, cdc_heartbeat;"
    ))
    .await?;
    let settings = [
        ("skipped.operations", "t"),
        ("decimal.handling.mode", "double"),
        ("time.precision.mode", "connect"),
        ("extended.headers.enabled", "false"),
        ("heartbeat.interval.ms", "200"),
    ];
    crm.add_connector(&settings, "tickets").await?;
    let (name, operator) = (&crm.name, Operator::new()?);
    let config = format!(
        r#"[sources.crm]
           format = "debezium"
           heartbeat_table = "public.cdc_heartbeat"
           kafka = {{ brokers = "{}", topics = ['^(__debezium-heartbeat\.{name}|{name}\.public\.c)'] }}
           reader.url = "{}"
           [entities]
           customer = {{ source = "crm", table = "public.customers", key = "email", expose = "all" }}
           ticket = {{ source = "crm", table = "public.tickets", key = "id", expose = "all" }}"#,
        crm.kafka.brokers(),
        crm.url.replace("//postgres:", &format!("//{role}:")),
    );
    operator.folder.write("driftline.toml", config)?;

    // With no access to the connector, its records tell.
    assert_has(
        &operator.doctor(&[]).await?,
        &[
            &format!(r#"ALTER ROLE "{role}" BYPASSRLS;"#),
            r#"ALTER TABLE "public"."customers" REPLICA IDENTITY FULL;"#,
            r#"ALTER PUBLICATION "dbz_publication" ADD TABLE "public"."tickets";"#,
            "public.tickets.loud is generated",
            &format!(r#"add "{name}.public.tickets" to sources.crm.kafka.topics"#),
            "error: heartbeat: no row of public.cdc_heartbeat arrived",
            r#"set sources.crm.heartbeat_interval = "1s""#,
            "events do not name the connector's run",
            "set decimal.handling.mode=precise",
            "set time.precision.mode=adaptive",
        ],
    );
    crm.connect.stop_connector(name).await?;
    let problems = operator.doctor(&["--connect", crm.connect.url()]).await?;
    assert_has(&problems, &[&format!("PUT /connectors/{name}/resume"), "set skipped.operations=none"]);
    crm.finish().await
}

#[tokio::test]
async fn topics_alone_give_feed_values_over_sasl_and_tls() -> Result<()> {
    let crm = Crm::new("").await?;
    let no_schemas = [("key.converter.schemas.enable", "false"), ("value.converter.schemas.enable", "false")];
    crm.add_connector(&no_schemas, "tickets").await?;
    let (mut operator, topics) = (Operator::new()?, format!(r"^{}\.", crm.name));
    let properties = crm.kafka.sasl_ssl_properties();
    let options: Vec<_> = properties.iter().map(|(name, value)| format!("--property={name}={value}")).collect();
    let mut args = vec!["--brokers", crm.kafka.sasl_ssl_brokers(), "--topics", &topics];
    args.extend(options.iter().map(String::as_str));
    let said = operator.init(&args).await?;
    assert_has(&said, &["no schemas: customer.balance, customer.created_at", "export KAFKA_SASL_PASSWORD=..."]);

    operator.env = vec![("KAFKA_SASL_PASSWORD".into(), "hunter2".into())];
    assert_has(&operator.doctor(&[]).await?, &["error: brokers", r#""sasl.password""#]);
    let password = properties.into_iter().find(|(name, _)| *name == "sasl.password").unwrap().1;
    assert!(!operator.read("driftline.toml")?.contains(&password));
    operator.env = vec![("KAFKA_SASL_PASSWORD".into(), password)];
    crm.kafka.delete_records(&format!("{}.public.tickets", crm.name), 0, 1).await?;
    assert_has(&operator.doctor(&[]).await?, &[r#"created_at = { type = "timestamp" }"#, "lost its oldest records"]);

    let (_process, api) = operator.serve().await?;
    api.until("/v1/knowledge/customer/42", |answer| answer["fields"]["plan"]["value"] == "Growth").await?;
    crm.finish().await
}

#[tokio::test]
async fn a_mysql_database_is_inspected_and_served() -> Result<()> {
    let (mysql, name) = (MySql::shared().await, unique_name("crm"));
    let url = mysql.create_database(&name).await?;
    let schema = "
        CREATE TABLE customers (id int PRIMARY KEY, email varchar(80) UNIQUE, size enum('S', 'L'), api_key text);
        CREATE TABLE seats (n int, customer_id int, price decimal(8, 2), PRIMARY KEY (customer_id, n),
                            FOREIGN KEY (customer_id) REFERENCES customers (id));
        INSERT INTO customers VALUES (42, 'ana@example.com', 'L', 'hunter2'); INSERT INTO seats VALUES (1, 42, 9.5);";
    mysql.execute(&name, schema).await?;
    let operator = Operator::new()?;
    operator.init(&["--database", &url]).await?;
    mysql.execute(&name, &operator.read("heartbeat.sql")?).await?;
    let written = operator.read("driftline.toml")? + &operator.read("connector.json")?;
    assert_has(&written, &[r#"find_by = [["email"]]"#, "api_key = { exclude = true }", "MySqlConnector"]);
    assert_has(&operator.init(&["--database", &url, "--force"]).await?, &["Heartbeat table: "]);
    assert_has(&operator.run(&["doctor"]).await?.1, &["clock: the source is", "Errors: 0."]);

    let (_process, api) = operator.serve().await?;
    assert_has(&api.look("customer/42/seats").await?.to_string(), &["seat:42,1"]);
    Ok(())
}
