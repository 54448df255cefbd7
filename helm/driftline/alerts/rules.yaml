# Each alert has an entry in docs/runbook.md. Replicas with one `job` label count as one service.
#
# A replica can count an event before its first scrape, and `increase` does not see that. So each alert on an event also
# takes a counter that is above zero and was not there before.
groups:
  - name: driftline-staleness
    rules:
      # The best replica speaks for the feed; one that trails it is DriftlineReplicaBehind. 60 s is the default budget of
      # `fast` fields. A lag that is falling is a backlog being read, as on a first start.
      - alert: DriftlineFrontierStalled
        expr: |
          max by (job, source) (
            min by (job, source, type) (driftline_frontier_lag_seconds) > 60 < +Inf
            unless
            min by (job, source, type) (driftline_frontier_lag_seconds)
              < min by (job, source, type) (driftline_frontier_lag_seconds offset 2m < +Inf) - 30
          )
          and on (job, source) driftline_frontier_expected == 1
        for: 3m
        labels:
          severity: critical
        annotations:
          summary: The feed of {{ $labels.source }} is {{ $value | humanizeDuration }} behind, and is not catching up.
          runbook: docs/runbook.md#driftlinefrontierstalled

      # A first snapshot gives no frontier, but applies records.
      - alert: DriftlineFrontierMissing
        expr: |
          count by (job, source) (min by (job, source, type) (driftline_frontier_lag_seconds) == +Inf)
          and on (job, source) driftline_frontier_expected == 1
          unless on (job, source) rate(driftline_feed_records_total{outcome="applied"}[5m]) > 0
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: The feed of {{ $labels.source }} has given no frontier and no change for 30 minutes.
          runbook: docs/runbook.md#driftlinefrontiermissing

      - alert: DriftlineConsumerDown
        expr: max by (job, source) (driftline_consumer_up) == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: No replica is consuming the topics of {{ $labels.source }}.
          runbook: docs/runbook.md#driftlineconsumerdown

      - alert: DriftlineFeedLosesChanges
        expr: max by (job, source) (driftline_feed_loses_changes) == 1
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: A setting loses changes of {{ $labels.source }}. The status has the cause and the remedy.
          runbook: docs/runbook.md#driftlinefeedloseschanges

      - alert: DriftlineFalseFresh
        expr: |
          sum by (job, source) (
            increase(driftline_audits_total{outcome="missed"}[1h]) > 0
            or (
              driftline_audits_total{outcome="missed"} > 0
              unless last_over_time(driftline_audits_total[1h] offset 1h)
            )
          )
        labels:
          severity: critical
        annotations:
          summary: An audit found a change in {{ $labels.source }} that its feed never reported.
          runbook: docs/runbook.md#driftlinefalsefresh

      # The causes left out come with a first start, a new configuration or an operator's own command.
      - alert: DriftlineDoubtRaised
        expr: |
          sum by (job, source, cause) (
            increase(driftline_doubts_total{cause!~"snapshot|log_start|mapping_changed|resync"}[15m]) > 0
            or (
              driftline_doubts_total{cause!~"snapshot|log_start|mapping_changed|resync"} > 0
              unless last_over_time(driftline_doubts_total[1h] offset 15m)
            )
          )
        labels:
          severity: warning
        annotations:
          summary: The feed of {{ $labels.source }} may have missed changes ({{ $labels.cause }}).
          runbook: docs/runbook.md#driftlinedoubtraised

      - alert: DriftlineDeadLetters
        expr: |
          sum by (job, source) (
            increase(driftline_dead_letters_total[15m]) > 0
            or (driftline_dead_letters_total > 0 unless last_over_time(driftline_dead_letters_total[1h] offset 15m))
          )
        labels:
          severity: warning
        annotations:
          summary: Records from {{ $labels.source }} could not be decoded.
          runbook: docs/runbook.md#driftlinedeadletters

      - alert: DriftlineLateEvents
        expr: |
          sum by (job, source) (
            increase(driftline_late_events_total[15m]) > 0
            or (driftline_late_events_total > 0 unless last_over_time(driftline_late_events_total[1h] offset 15m))
          )
        labels:
          severity: warning
        annotations:
          summary: Events from {{ $labels.source }} arrived behind its frontier.
          runbook: docs/runbook.md#driftlinelateevents

      - alert: DriftlineFutureEvents
        expr: |
          sum by (job, source) (
            increase(driftline_future_events_total[15m]) > 0
            or (driftline_future_events_total > 0 unless last_over_time(driftline_future_events_total[1h] offset 15m))
          )
        labels:
          severity: warning
        annotations:
          summary: Events from {{ $labels.source }} are dated in the future, so a clock is wrong.
          runbook: docs/runbook.md#driftlinefutureevents

      # One good read closes a breaker, so that of a source which mostly fails is judged by its share of the time.
      - alert: DriftlineBreakerOpen
        expr: max by (job, source) (avg_over_time(driftline_source_breaker_open[2m])) > 0.5
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: Reads of {{ $labels.source }} keep failing, and are paused.
          runbook: docs/runbook.md#driftlinebreakeropen

      # A source that answers with a refusal, such as a revoked grant, opens no breaker.
      - alert: DriftlineReadsFailing
        expr: |
          sum by (job, source) (rate(driftline_source_reads_total{outcome="error"}[5m]))
            / sum by (job, source) (rate(driftline_source_reads_total[5m])) > 0.5
          unless on (job, source) max_over_time(driftline_source_breaker_open[5m]) == 1
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: Most reads of {{ $labels.source }} end in an error.
          runbook: docs/runbook.md#driftlinereadsfailing

  # Every API replica reports the one index that they share, hence `max`.
  - name: driftline-memories
    rules:
      # A few memories may stay stale for good, such as pinned ones, so a handful raises nothing.
      - alert: DriftlineDirtyMemoriesOld
        expr: |
          max by (job) (driftline_dirty_memories_oldest_seconds) > 7 * 24 * 3600
          and max by (job) (driftline_dirty_memories) >= 100
        for: 1h
        labels:
          severity: warning
        annotations:
          summary: Dirty memories have waited for up to {{ $value | humanizeDuration }}.
          runbook: docs/runbook.md#driftlinedirtymemoriesold

      - alert: DriftlineDirtyMemoriesGrowing
        expr: |
          max by (job) (driftline_dirty_memories) - max by (job) (driftline_dirty_memories offset 6h) > 1000
          and max by (job) (driftline_dirty_memories) > 2 * max by (job) (driftline_dirty_memories offset 6h)
        for: 1h
        labels:
          severity: warning
        annotations:
          summary: The backlog of dirty memories has grown by {{ $value | humanize }} in six hours.
          runbook: docs/runbook.md#driftlinedirtymemoriesgrowing

      # A working indexer empties this queue or, after an upgrade, shortens it. The gauge stops at 100,000, so a longer
      # queue shows no progress, and has the half hour to get below that. Grounding waits for sources, so it is left out.
      - alert: DriftlineIndexerStuck
        expr: |
          max by (job) (driftline_queued_memories{task="judge"}) > 0
          unless on (job) resets(driftline_queued_memories{task="judge"}[10m]) > 0
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: The indexer's queue holds {{ $value | humanize }} memories, and has not shrunk for 30 minutes.
          runbook: docs/runbook.md#driftlineindexerstuck

  - name: driftline-service
    rules:
      - alert: DriftlineReplicaBehind
        expr: max by (job, instance) (driftline_log_lag_seconds) > 5
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: Replica {{ $labels.instance }} has not been in step with the store for {{ $value | humanizeDuration }}.
          runbook: docs/runbook.md#driftlinereplicabehind

      # The objective is that 99.9% of API requests in 30 days get no 5xx. The long window shows that the burn matters, and
      # the short one that it goes on. The floor of ten failures spares a service that is nearly idle.
      - alert: DriftlineErrorBudgetFastBurn
        expr: |
          sum by (job) (rate(driftline_http_request_seconds_count{route=~"/v1/.*|/mcp", status=~"5.."}[1h]))
            / sum by (job) (rate(driftline_http_request_seconds_count{route=~"/v1/.*|/mcp"}[1h])) > 14.4 * 0.001
          and
          sum by (job) (rate(driftline_http_request_seconds_count{route=~"/v1/.*|/mcp", status=~"5.."}[5m]))
            / sum by (job) (rate(driftline_http_request_seconds_count{route=~"/v1/.*|/mcp"}[5m])) > 14.4 * 0.001
          and
          sum by (job) (increase(driftline_http_request_seconds_count{route=~"/v1/.*|/mcp", status=~"5.."}[1h])) >= 10
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "{{ $value | humanizePercentage }} of requests failed in the last hour."
          runbook: docs/runbook.md#driftlineerrorbudgetfastburn

      - alert: DriftlineErrorBudgetSlowBurn
        expr: |
          sum by (job) (rate(driftline_http_request_seconds_count{route=~"/v1/.*|/mcp", status=~"5.."}[6h]))
            / sum by (job) (rate(driftline_http_request_seconds_count{route=~"/v1/.*|/mcp"}[6h])) > 6 * 0.001
          and
          sum by (job) (rate(driftline_http_request_seconds_count{route=~"/v1/.*|/mcp", status=~"5.."}[30m]))
            / sum by (job) (rate(driftline_http_request_seconds_count{route=~"/v1/.*|/mcp"}[30m])) > 6 * 0.001
          and
          sum by (job) (increase(driftline_http_request_seconds_count{route=~"/v1/.*|/mcp", status=~"5.."}[6h])) >= 10
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ $value | humanizePercentage }} of requests failed in the last six hours."
          runbook: docs/runbook.md#driftlineerrorbudgetslowburn
