global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - /etc/prometheus/tauwatch.rules.yml

scrape_configs:
  - job_name: tauwatch
    static_configs:
      - targets: ["tauwatch:9873"]
    basic_auth:
      username: tauwatch
      password_file: /run/secrets/tauwatch-password
