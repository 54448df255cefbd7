//! Command lines and settings files for Kafka's programs.

use std::process::Command;

use anyhow::Result;

use super::{Scratch, installed};

/// Start-up time matters more than peak speed, and several JVMs share two cores.
pub(super) const FLAGS: &[&str] = &[
    "-Xms128m",
    "-Xmx512m",
    "-XX:+UseSerialGC",
    "-XX:TieredStopAtLevel=1",
    "-XX:-UsePerfData",
    "-XX:+ExitOnOutOfMemoryError",
    "-Djava.net.preferIPv4Stack=true",
    "-Dorg.slf4j.simpleLogger.showDateTime=true",
    "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
    "-Dorg.slf4j.simpleLogger.log.io.debezium=info",
];

/// Runs the class `main` from Kafka's jars, in `folder`.
pub(super) fn command(main: &str, folder: &Scratch) -> Result<Command> {
    let mut command = Command::new("java");
    command.current_dir(folder.path()).args(FLAGS);
    // The compression codecs unpack native libraries, which a killed JVM leaves behind.
    command.arg(format!("-Djava.io.tmpdir={}", folder.path().display()));
    command.arg("-cp").arg(installed::jars()?.join("kafka/*")).arg(main);
    Ok(command)
}

/// Lines for a properties file, where the last line for a key wins.
pub(super) fn properties(settings: &[(&str, &str)]) -> String {
    settings.iter().map(|(key, value)| format!("{key}={value}\n")).collect()
}
