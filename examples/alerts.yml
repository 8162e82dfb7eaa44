# Alert rules for Prometheus, for a scrape job named `penchant`. docs/runbook.md says what to do.
groups:
  - name: penchant
    rules:
      - alert: PenchantDown
        expr: up{job="penchant"} == 0
        for: 2m
        labels: {severity: page}
        annotations: {summary: "{{ $labels.instance }} does not answer"}
      - alert: PenchantDatabaseDown
        expr: penchant_database_up == 0
        for: 1m
        labels: {severity: page}
        annotations: {summary: The database does not answer, description: Every request gets 503.}
      - alert: PenchantFailing
        expr: >
          sum(rate(penchant_request_seconds_count{status=~"5.."}[5m]))
          / sum(rate(penchant_request_seconds_count[5m])) > 0.01
        for: 5m
        labels: {severity: page}
        annotations: {summary: Over 1% of requests fail or are shed}
      - alert: PenchantSlow
        expr: >
          histogram_quantile(0.99,
            sum by (le) (rate(penchant_request_seconds_bucket{route="/recommend/{user}"}[5m]))) > 0.1
        for: 10m
        labels: {severity: ticket}
        annotations: {summary: Over 1% of lists take longer than 100 ms}
      - alert: PenchantFallingBack
        expr: sum(rate(penchant_lists_total{source="popular"}[30m])) / sum(rate(penchant_lists_total[30m])) > 0.9
        for: 30m
        labels: {severity: ticket}
        annotations: {summary: Hardly any list is personal}
      - alert: PenchantDegraded
        expr: penchant_degraded > 0 or penchant_redis_up == 0
        for: 10m
        labels: {severity: ticket}
        annotations: {summary: "New models do not reach {{ $labels.instance }}"}
      - alert: PenchantNoWorker
        expr: max(penchant_workers) == 0
        for: 5m
        labels: {severity: ticket}
        annotations: {summary: No worker is running}
      - alert: PenchantJobFailed
        expr: max by (kind) (penchant_last_job_failed{kind!="import"}) == 1
        for: 15m
        labels: {severity: ticket}
        annotations: {summary: "The last {{ $labels.kind }} failed"}
      - alert: PenchantStale
        expr: max(penchant_stale_seconds) > 86400
        for: 2h
        labels: {severity: ticket}
        annotations: {summary: The data has changed since a model that is over a day old}
      - alert: PenchantDrift
        expr: max(penchant_drift) == 1
        labels: {severity: ticket}
        annotations: {summary: Ratings no longer look like those that the model learned}
      - alert: PenchantSuspects
        expr: max(penchant_suspects) > 0
        labels: {severity: ticket}
        annotations: {summary: "{{ $value }} accounts rated in concert, and await a ruling"}
