global:
  scrape_interval: 30s
  evaluation_interval: 30s

rule_files:
  - rules.yml

# To be told of alerts, name an Alertmanager:
# alerting:
#   alertmanagers:
#     - static_configs: [{targets: ["alertmanager:9093"]}]

scrape_configs:
  # The rules and dashboards select by this name. Every API process reports the whole installation.
  - job_name: mammoqc
    authorization:
      credentials_file: /run/secrets/metrics_token
    static_configs:
      - targets: ["api:8000"]
