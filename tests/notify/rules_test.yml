# For `promtool test rules`.
rule_files: [../../prometheus/basketd.rules.yml]
tests:
  - name: a short restart is no alarm, and a long absence is
    interval: 1m
    input_series:
      - {series: 'up{job="basketd", instance="a"}', values: 1 0 0 1 0x10}
    alert_rule_test:
      - {eval_time: 2m, alertname: BasketdDown}
      - eval_time: 10m
        alertname: BasketdDown
        exp_alerts:
          - exp_labels: {job: basketd, instance: a, severity: critical}
            exp_annotations: &down
              summary: basketd does not answer
              description: See `systemctl status basketd`, and check the scrape job's token.

  - name: a job of another name is noticed
    interval: 1m
    input_series:
      - {series: 'up{job="shop"}', values: 1x10}
    alert_rule_test:
      - eval_time: 6m
        alertname: BasketdDown
        exp_alerts:
          - {exp_labels: {job: basketd, severity: critical}, exp_annotations: *down}

  - name: each problem fires one rule, and one that passes fires none
    interval: 1m
    input_series:
      - {series: 'basketd_problem{kind="storage"}', values: 1x15}
      - {series: 'basketd_problem{kind="rejections"}', values: 1x15}
      - {series: 'basketd_problem{kind="stale"}', values: 1x5 0x10}
      - {series: 'basketd_problem{kind="hung"}', values: 0x15}
    alert_rule_test:
      - {eval_time: 5m, alertname: BasketdProblem}
      - eval_time: 3m
        alertname: BasketdCannotCount
        exp_alerts:
          - exp_labels: {kind: storage, severity: critical}
            exp_annotations: {summary: "basketd cannot take deliveries: storage", description: See `basketd status`.}
      - eval_time: 11m
        alertname: BasketdProblem
        exp_alerts:
          - exp_labels: {kind: rejections, severity: warning}
            exp_annotations: {summary: "basketd has a problem: rejections", description: See `basketd status`.}

  - name: alerts on sales fire at once and end with the daemon's
    interval: 1m
    input_series:
      - {series: 'basketd_alerts_open{kind="fall"}', values: 0 2 2 0}
      - {series: 'basketd_alerts_open{kind="surge"}', values: 0 1 1 0}
      - {series: 'basketd_alerts_open{kind="rejections"}', values: 1x3}
    alert_rule_test:
      - eval_time: 1m
        alertname: BasketdSales
        exp_alerts:
          - exp_labels: {kind: fall, severity: warning}
            exp_annotations: {summary: "Sales are missing: fall, 2 open", description: See `basketd alerts`.}
      - eval_time: 1m
        alertname: BasketdSurge
        exp_alerts:
          - exp_labels: {kind: surge, severity: info}
            exp_annotations: {summary: "Far more is selling than usual: 1 open", description: See `basketd alerts`.}
      - {eval_time: 3m, alertname: BasketdSales}

  - name: three restarts in half an hour
    interval: 1m
    input_series:
      - {series: 'process_start_time_seconds{job="basketd"}', values: 1 1 2 2 3 3 4 4}
    alert_rule_test:
      - {eval_time: 5m, alertname: BasketdRestarting}
      - eval_time: 7m
        alertname: BasketdRestarting
        exp_alerts:
          - exp_labels: {job: basketd, severity: warning}
            exp_annotations: {summary: basketd keeps restarting, description: See `journalctl -u basketd`.}
