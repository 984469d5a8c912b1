# Add this job to the scrape_configs of your own prometheus.yml.
scrape_configs:
  - job_name: tauwatch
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
