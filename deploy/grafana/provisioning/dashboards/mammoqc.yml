apiVersion: 1

providers:
  - name: mammoqc
    folder: mammoqc
    type: file
    options:
      path: /etc/grafana/dashboards
