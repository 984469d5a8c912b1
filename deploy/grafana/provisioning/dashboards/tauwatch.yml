apiVersion: 1
providers:
  - name: tauwatch
    folder: tauwatch
    type: file
    options:
      path: /etc/grafana/tauwatch
