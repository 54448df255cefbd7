apiVersion: v2
name: driftline
description: Keeps an agent's memory honest about a source that keeps changing
type: application
version: 0.2.0
appVersion: "0.2.0"
