# Merge this into your own prometheus.yml, and put tauwatch.rules.yml beside it.
rule_files:
  - tauwatch.rules.yml

alerting:
  alertmanagers:
    - static_configs:
        - targets: ["127.0.0.1:9093"]

scrape_configs:
  - job_name: tauwatch # the rule TauwatchDown goes by this name
    scrape_interval: 15s
    static_configs:
      - targets: ["127.0.0.1:9873"]

    # Where [http] has a password:
    # basic_auth:
    #   username: tauwatch
    #   password_file: /etc/prometheus/tauwatch-password

    # Where it has a certificate:
    # scheme: https
    # tls_config:
    #   ca_file: /etc/prometheus/tauwatch-ca.pem
