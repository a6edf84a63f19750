# Merge into /etc/prometheus/prometheus.yml, and put baleen.rules.yml beside it.
global:
  evaluation_interval: 30s

rule_files:
  - baleen.rules.yml

scrape_configs:
  - job_name: baleen # BaleenDown looks for this name.
    scrape_interval: 30s
    static_configs:
      - targets: ["127.0.0.1:9725"] # One for each mail host.
