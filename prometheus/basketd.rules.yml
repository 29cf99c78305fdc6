# Alerting rules for basketd. List this file under rule_files, and call the scrape job basketd.
groups:
  - name: basketd
    rules:
      - alert: BasketdDown
        expr: up{job="basketd"} == 0 or absent(up{job="basketd"})
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: basketd does not answer
          description: See `systemctl status basketd`, and check the scrape job's token.

      - alert: BasketdCannotCount
        expr: basketd_problem{kind=~"hung|storage"} == 1
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "basketd cannot take deliveries: {{ $labels.kind }}"
          description: See `basketd status`.

      - alert: BasketdProblem
        expr: basketd_problem{kind!~"hung|storage"} == 1
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "basketd has a problem: {{ $labels.kind }}"
          description: See `basketd status`.

      # The daemon has weighed the evidence already, so these need no waiting time.
      - alert: BasketdSales
        expr: basketd_alerts_open{kind=~"fall|silent_store|silent_till"} > 0
        labels:
          severity: warning
        annotations:
          summary: "Sales are missing: {{ $labels.kind }}, {{ $value }} open"
          description: See `basketd alerts`.

      - alert: BasketdSurge
        expr: basketd_alerts_open{kind="surge"} > 0
        labels:
          severity: info
        annotations:
          summary: "Far more is selling than usual: {{ $value }} open"
          description: See `basketd alerts`.

      - alert: BasketdRestarting
        expr: changes(process_start_time_seconds{job="basketd"}[30m]) >= 3
        labels:
          severity: warning
        annotations:
          summary: basketd keeps restarting
          description: See `journalctl -u basketd`.
