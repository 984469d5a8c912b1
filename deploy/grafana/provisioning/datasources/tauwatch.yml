# Only for a Grafana without a Prometheus data source. Set PROMETHEUS_URL in its environment.
apiVersion: 1
datasources:
  - name: Prometheus
    uid: tauwatch-prometheus
    type: prometheus
    access: proxy
    url: $PROMETHEUS_URL
    jsonData:
      timeInterval: 15s # as scrape_interval
