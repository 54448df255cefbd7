rule_files: [../../../helm/driftline/alerts/rules.yaml]
evaluation_interval: 1m
tests:
  - name: one table leaves the publication, and is put back
    interval: 1m
    input_series:
      - series: driftline_feed_loses_changes{job="prod", instance="a", source="crm", type="ticket"}
        values: 0+0x4 1+0x9 0+0x10
      - series: driftline_feed_loses_changes{job="prod", instance="a", source="crm", type="customer"}
        values: 0+0x25
    alert_rule_test:
      - { alertname: DriftlineFeedLosesChanges, eval_time: 6m }
      - alertname: DriftlineFeedLosesChanges
        eval_time: 8m
        exp_alerts:
          - exp_labels: { job: prod, source: crm, severity: critical }
            exp_annotations:
              summary: A setting loses changes of crm. The status has the cause and the remedy.
              runbook: docs/runbook.md#driftlinefeedloseschanges
      - { alertname: DriftlineFeedLosesChanges, eval_time: 16m }
