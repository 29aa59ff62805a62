# Pods for each role, with PostgreSQL, Redis and S3 that you run, the Prometheus operator and KEDA.
mode: cluster
image:
  repository: registry.example.org/mammoqc

apiTokens: {secretName: mammoqc}
database: {secretName: mammoqc}
redis: {secretName: mammoqc}
s3:
  endpointUrl: https://s3.example.org
  credentialsSecretName: mammoqc
spool: {s3: "s3://mammoqc/spool"}
model: {s3: "s3://mammoqc/models/v1"}

dicom:
  allowedAEs: [PACS]
  allowedAddresses: [192.0.2.10]
  service: {type: LoadBalancer}
ingress:
  enabled: true
  host: mammoqc.example.org
  tlsSecretName: mammoqc-tls

settings:
  PACS: PACS@192.0.2.10:104
  SITES: {"institution:ST MARYS": St Mary}

networkPolicy:
  dicomFrom: [{ipBlock: {cidr: 192.0.2.10/32}}]
  httpFrom:
    - namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: ingress}}
    - namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: monitoring}}
  storageEgress:
    - to: [{ipBlock: {cidr: 198.51.100.0/24}}]
      ports: [{port: 5432}, {port: 6379}, {port: 443}]
  deliveryEgress:
    - to: [{ipBlock: {cidr: 192.0.2.10/32}}]
      ports: [{port: 104}]

monitoring:
  serviceMonitor:
    enabled: true
    token: {secretName: mammoqc}
  rules: {enabled: true}
  dashboards: {enabled: true}
autoscaling:
  enabled: true
  prometheusUrl: http://prometheus-operated.monitoring:9090
