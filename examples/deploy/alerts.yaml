# Prometheus rules for the metrics of `tickflake serve`. Scrape them in a job called tickflake.
groups:
  - name: tickflake
    rules:
      - alert: TickflakeDown
        expr: up{job="tickflake"} == 0
        for: 2m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.instance }} cannot be scraped."}
      - alert: TickflakeNotReady
        expr: tickflake_ready == 0
        for: 30s
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.instance }} cannot issue IDs. Its log says why."}
      - alert: TickflakeLeaseLost
        expr: increase(tickflake_leases_lost_total[10m]) > 0
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.instance }} lost a node. Unless the store was down, find out what changed it."}
      - alert: TickflakeLeaseShort
        # Under half of the most that it has had, which is about one ttl.
        expr: tickflake_lease_left_seconds < max_over_time(tickflake_lease_left_seconds[1h]) / 2
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.instance }} is not renewing its lease, and will soon stop issuing IDs."}
      - alert: TickflakeStoreErrors
        expr: increase(tickflake_store_errors_total[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "Claims or renewals keep failing on {{ $labels.instance }}."}
      - alert: TickflakeClockWentBack
        expr: increase(tickflake_regressions_total[10m]) > 0
        labels: {severity: warning}
        annotations: {summary: "The clock of {{ $labels.instance }} went back. Have NTP slew it, not step it."}
      - alert: TickflakeOverloaded
        expr: rate(tickflake_requests_refused_total[2m]) + rate(tickflake_connections_refused_total[2m]) > 0
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.instance }} is refusing clients. Add replicas."}
