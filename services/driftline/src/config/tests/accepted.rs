use driftline_core::{ColumnType, Relation, Transport, ValuesFrom, Volatility};
use secrecy::ExposeSecret;

use super::*;

#[test]
fn an_empty_file_gives_the_defaults() {
    let config = read_text("").unwrap();
    assert_eq!(config.server.listen.to_string(), "127.0.0.1:7410");
    assert_eq!(config.store.url.expose_secret(), "sqlite://driftline.db");
    assert_eq!((config.store.max_connections, config.store.migrate, config.cache.max_bytes), (16, true, 192 << 20));
    assert_eq!(config.catalog.lifetimes, ByVolatility::LIFETIMES);
    assert!(config.sources.is_empty() && config.catalog.types.is_empty());
}

#[test]
fn the_manual_s_example_loads() {
    let manual = include_str!("../../../../../docs/configuration.md");
    let example = manual.split("```toml").nth(1).unwrap().split("```").next().unwrap();
    let config = read_text(example).unwrap();
    let customer = config.catalog.entity_type("default", "customer").unwrap();
    assert_eq!((customer.values, customer.source.feed), (ValuesFrom::Reader, Some(Transport::Kafka)));
    assert_eq!(customer.budget(Some("plan")), Duration::from_secs(5));
    assert_eq!(customer.column_type("balance"), Some(&ColumnType::Decimal { scale: Some(2) }));
    assert!(!customer.serves("tax_id"));
    let ticket = config.catalog.entity_type("default", "ticket").unwrap();
    assert_eq!(ticket.belongs_to, [Relation::new("customer", "tickets", vec!["customer_id".into()])]);
    assert_eq!(ticket.volatility, Volatility::Fast);
    assert_eq!(config.sources["crm"].kafka.as_ref().unwrap().group_id, "driftline-crm");
    assert!(!format!("{config:?}").contains(SECRET));
}

#[test]
fn kafka_settings_take_every_spelling() {
    let config = read_text(
        r#"
        [sources.crm]
        format = "debezium"
        [sources.crm.kafka]
        brokers = ["a:9092", "b:9092"]
        topics = "crm.public.customers"
        [sources.crm.kafka.properties]
        group_id = "mine"
        security.protocol = "SASL_SSL"
        "fetch.max.bytes" = 1_000_000
        enable.ssl.certificate.verification = false
        sasl.password = "a$b$${c}${NESTED}"
        "#,
    );
    let kafka = config.unwrap().sources["crm"].kafka.clone().unwrap();
    assert_eq!((&*kafka.brokers, &*kafka.group_id, kafka.topics.len()), ("a:9092,b:9092", "mine", 1));
    let properties: Vec<_> = kafka.properties.iter().map(|(name, it)| (name.as_str(), it.expose_secret())).collect();
    let expected = [
        ("enable.ssl.certificate.verification", "false"),
        ("fetch.max.bytes", "1000000"),
        ("sasl.password", "a$b${c}${SECRET}"),
        ("security.protocol", "SASL_SSL"),
    ];
    assert_eq!(properties, expected);
}

#[test]
fn two_tenants_share_a_type_name_and_keep_their_own_settings() {
    let config = read_text(
        r#"
        server.listen = "localhost:0"
        store.max_connections = "${POOL}"
        budgets.fast = "2s"
        sources.a = { format = "debezium", tenant = "acme", audit_rate = 0 }
        sources.b = { reader = { url = "${CRM_URL}", max_lag = "3s", max_rate = 7 } }
        entities.customer = { source = "b", table = "c", key = "id", expose = "listed", fields.plan = {} }
        entities.other = { name = "customer", source = "a", table = "c", key = ["x", "y"], expose = "all" }
        "#,
    )
    .unwrap();
    assert_eq!((config.server.listen.to_string().as_str(), config.store.max_connections), ("127.0.0.1:0", 4));
    let [pushed, read] = ["acme", "default"].map(|tenant| config.catalog.entity_type(tenant, "customer").unwrap());
    assert_eq!((pushed.values, pushed.source.feed, pushed.key.len()), (ValuesFrom::Feed, Some(Transport::Push), 2));
    assert_eq!((read.values, read.source.feed), (ValuesFrom::Reader, None));
    assert_eq!((read.timing().max_lag.as_secs(), read.budget(None).as_secs()), (3, 2));
    assert!(read.serves("plan") && !read.serves("city"));
    assert_eq!((config.sources["a"].audit_rate, config.sources["b"].audit_rate), (0.0, 1.0));
    assert_eq!(config.sources["b"].reader.as_ref().unwrap().max_rate, 7);
}

#[test]
fn a_file_saved_on_windows_reads_the_same() {
    let text = "\u{feff}# café\r\n\r\n[server]\r\nlisten = \"127.0.0.1:9\"\r\n";
    let little: Vec<_> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let big: Vec<_> = text.encode_utf16().flat_map(u16::to_be_bytes).collect();
    for bytes in [text.as_bytes(), &little, &big] {
        assert_eq!(read_file(bytes).unwrap().server.listen.port(), 9);
    }
}

#[test]
fn a_client_reads_the_address_without_the_service_s_variables() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, "server.listen = '127.0.0.1:9'\nstore.url = '${DRIFTLINE_TEST_UNSET}'").unwrap();
    assert_eq!(load_server(file.path()).unwrap().listen.port(), 9);
    assert!(load(Some(file.path())).is_err());
}
