# See docs/reference/kubernetes.md, and helm/examples for two whole installations.
# A secret is always a reference, {secretName, key}, to a Secret that you have made.

# single: one pod runs `mammoqc serve`. cluster: API, listener and worker pods.
mode: single

# Stops every role, and keeps one idle pod with their settings and volumes, for `mammoqc restore`.
maintenance: false

image:
  repository: ""  # required: no image is published
  tag: ""  # the chart's appVersion if empty; TAG@sha256:... pins a digest
  pullPolicy: IfNotPresent
  pullSecrets: []  # names

# Entries as `mammoqc token` prints them, separated by commas or lines. Required.
apiTokens: {secretName: "", key: api-tokens}

# Any setting of the service, by its name without MAMMOQC_, as in KEEP_SCORED_DAYS: 3.
# A list or a map is written as such.
settings: {}
# The same for settings that hold a secret, as in NAME: {secretName: mammoqc, key: name}.
secretSettings: {}

dicom:
  aeTitle: MAMMOQC
  allowedAEs: []  # the calling AE titles; required
  allowedAddresses: []  # addresses and networks; any if empty
  tls:
    secretName: ""  # with tls.crt and tls.key
    requireClientCertificate: false  # from an authority in that Secret's ca.crt
  service:
    type: ClusterIP  # LoadBalancer or NodePort for a PACS outside the cluster
    port: 11112
    nodePort: 0  # chosen by Kubernetes if 0
    externalTrafficPolicy: Local  # keeps the sender's address
    loadBalancerSourceRanges: []
    annotations: {}

http:
  tls:
    secretName: ""  # with tls.crt and tls.key, for TLS up to the pod
  service:
    type: ClusterIP
    port: 8000
    annotations: {}

ingress:
  enabled: false
  host: ""
  className: ""
  tlsSecretName: ""  # the controller's default certificate if empty
  annotations: {}

# Cluster mode needs all three. Single mode may use the database and the spool.
database: {secretName: "", key: database-url}  # postgresql://...
redis: {secretName: "", key: redis-url}
spool:
  s3: ""  # s3://BUCKET/PREFIX
  existingClaim: ""  # or a claim, ReadWriteMany in cluster mode

# For the spool and the model.
s3:
  endpointUrl: ""  # AWS if empty
  region: ""
  # With AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY. Leave it empty for a workload identity.
  credentialsSecretName: ""

# The image's starter model, unless one of these is given.
model:
  s3: ""  # s3://BUCKET/PREFIX
  volume: {}  # any volume source, such as persistentVolumeClaim: {claimName: models}
  subPath: ""  # the bundle's folder in that volume

# Single mode's volume, for SQLite and the spool. It outlives the release.
persistence:
  existingClaim: ""
  storageClass: ""  # the cluster's default if empty
  size: 100Gi
  accessMode: ReadWriteOnce

gpu:
  enabled: false  # each pod that scores asks for one GPU, and runs the `gpu` image
  tag: ""  # image.tag and -gpu if empty
  resource: nvidia.com/gpu
  runtimeClassName: ""

# Each role also takes nodeSelector, tolerations, affinity, topologySpreadConstraints,
# priorityClassName, podAnnotations and podLabels.
# Where images are scored, the CPU limit sets the number of threads and decoders.
single:
  resources:
    requests: {cpu: 1, memory: 2Gi}
    limits: {cpu: 4, memory: 6Gi}
api:
  replicas: 2
  resources:
    requests: {cpu: 100m, memory: 256Mi}
    limits: {memory: 1Gi}
listener:
  replicas: 2
  resources:
    requests: {cpu: 100m, memory: 256Mi}
    limits: {memory: 1Gi}
worker:
  replicas: 2
  resources:
    requests: {cpu: 1, memory: 1Gi}
    limits: {cpu: 2, memory: 4Gi}

# How long a pod may take to migrate the database and load the model.
startupSeconds: 600

# In cluster mode a Job migrates the database before any pod is replaced.
migrations:
  enabled: true
  deadlineSeconds: 3600
  podAnnotations: {}  # it is scheduled as the API pods are, and has their resources

# In cluster mode, for each role.
disruptionBudget:
  enabled: true
  maxUnavailable: 1

# Workers follow the backlog.
autoscaling:
  enabled: false
  kind: keda  # or hpa, with an adapter that serves externalMetric
  minReplicas: 1
  maxReplicas: 8
  backlogPerWorker: 50
  scaleDownSeconds: 300
  prometheusUrl: ""  # for keda
  authenticationRef: ""  # a TriggerAuthentication, if that Prometheus needs one
  triggerMetadata: {}  # more for KEDA's trigger, such as authModes
  externalMetric: mammoqc_backlog

networkPolicy:
  enabled: true
  # NetworkPolicy peers that may call; anyone if empty. Tokens and AE titles apply either way.
  httpFrom: []
  dicomFrom: []
  # NetworkPolicy egress rules. Beyond these and DNS, nothing leaves a pod.
  storageEgress: []  # to PostgreSQL, Redis and S3
  deliveryEgress: []  # to the PACS and webhooks; not for workers
  dnsTo: []  # peers; any address if empty

monitoring:
  # The `job` label; NAMESPACE/NAME if empty, which keeps installations apart.
  job: ""
  serviceMonitor:
    enabled: false
    token: {secretName: "", key: metrics-token}  # a token's own secret, with the scope `metrics`
    interval: 30s
    labels: {}
    tlsConfig: {}  # how to verify http.tls
  rules:
    enabled: false
    labels: {}
  dashboards:
    enabled: false
    labels: {grafana_dashboard: "1"}
    annotations: {}
    namespace: ""  # the release's if empty

serviceAccount:
  create: true
  name: ""
  annotations: {}

podSecurityContext:
  runAsNonRoot: true
  runAsUser: 10001
  runAsGroup: 10001
  fsGroup: 10001
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}

# For every container, such as a private certificate authority.
extraEnv: []
extraVolumes: []
extraVolumeMounts: []
