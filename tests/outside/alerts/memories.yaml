rule_files: [../../../helm/driftline/alerts/rules.yaml]
evaluation_interval: 1m
tests:
  - name: a backlog turns a week old, and is then reviewed
    interval: 1m
    input_series:
      - series: driftline_dirty_memories{job="prod", instance="a"}
        values: 150+0x120 20+0x30
      - series: driftline_dirty_memories_oldest_seconds{job="prod", instance="a"}
        values: 603000+60x120 3600+60x30
    alert_rule_test:
      - { alertname: DriftlineDirtyMemoriesOld, eval_time: 80m }
      - alertname: DriftlineDirtyMemoriesOld
        eval_time: 2h
        exp_alerts:
          - exp_labels: { job: prod, severity: warning }
            exp_annotations:
              summary: Dirty memories have waited for up to 7d 1h 30m 0s.
              runbook: docs/runbook.md#driftlinedirtymemoriesold
      - { alertname: DriftlineDirtyMemoriesOld, eval_time: 125m }

  - name: a few memories stay stale for good, and two replicas report them
    interval: 1m
    input_series:
      - series: driftline_dirty_memories{job="prod", instance="a"}
        values: 60+0x120
      - series: driftline_dirty_memories{job="prod", instance="b"}
        values: 60+0x120
      - series: driftline_dirty_memories_oldest_seconds{job="prod", instance="a"}
        values: 3000000+60x120
    promql_expr_test:
      - { expr: 'count_over_time(ALERTS{alertstate="firing"}[2h])', eval_time: 2h }

  - name: a bulk update makes thousands dirty
    interval: 1m
    input_series:
      - series: driftline_dirty_memories{job="prod", instance="a"}
        values: 500+0x419 5500+0x420
      - series: driftline_dirty_memories{job="prod", instance="b"}
        values: 500+0x419 5500+0x420
    alert_rule_test:
      - { alertname: DriftlineDirtyMemoriesGrowing, eval_time: 450m }
      - alertname: DriftlineDirtyMemoriesGrowing
        eval_time: 490m
        exp_alerts:
          - exp_labels: { job: prod, severity: warning }
            exp_annotations:
              summary: The backlog of dirty memories has grown by 5k in six hours.
              runbook: docs/runbook.md#driftlinedirtymemoriesgrowing
      - { alertname: DriftlineDirtyMemoriesGrowing, eval_time: 790m }

  - name: a small backlog triples, a large one drifts, and a burst is cleared in half an hour
    interval: 1m
    input_series:
      - series: driftline_dirty_memories{job="small", instance="a"}
        values: 100+0x419 300+0x180
      - series: driftline_dirty_memories{job="large", instance="a"}
        values: 50000+10x600
      - series: driftline_dirty_memories{job="burst", instance="a"}
        values: 100+0x419 9000+0x29 100+0x150
    promql_expr_test:
      - { expr: 'count_over_time(ALERTS{alertstate="firing"}[10h])', eval_time: 10h }

  - name: the indexer stops while memories are written, and resumes
    interval: 1m
    input_series:
      - series: driftline_queued_memories{job="prod", instance="a", task="judge"}
        values: 0+0x9 10+10x49 0+0x10
      - series: driftline_queued_memories{job="prod", instance="b", task="judge"}
        values: 0+0x9 10+10x49 0+0x10
    alert_rule_test:
      - { alertname: DriftlineIndexerStuck, eval_time: 35m }
      - alertname: DriftlineIndexerStuck
        eval_time: 49m
        exp_alerts:
          - exp_labels: { job: prod, severity: warning }
            exp_annotations:
              summary: The indexer's queue holds 400 memories, and has not shrunk for 30 minutes.
              runbook: docs/runbook.md#driftlineindexerstuck
      - { alertname: DriftlineIndexerStuck, eval_time: 61m }

  - name: a busy queue is never empty, an upgrade's drains, and grounding waits for a source
    interval: 2m
    input_series:
      - series: driftline_queued_memories{job="busy", instance="a", task="judge"}
        values: 3 9 4 3 9 4 3 9 4 3 9 4 3 9 4 3 9 4 3 9 4 3 9 4 3 9 4 3 9 4 3
      - series: driftline_queued_memories{job="upgraded", instance="a", task="judge"}
        values: 100000+0x9 98000-2000x20
      - series: driftline_queued_memories{job="upgraded", instance="a", task="ground"}
        values: 0+500x30
    promql_expr_test:
      - { expr: 'count_over_time(ALERTS{alertstate="firing"}[1h])', eval_time: 1h }
