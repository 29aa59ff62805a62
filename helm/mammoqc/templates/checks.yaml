{{- /* Renders nothing. It fails with every reason why these values cannot work. */}}
{{- $v := .Values }}
{{- $cluster := eq $v.mode "cluster" }}
{{- $reasons := dict }}{{/* reason: whether it applies */}}
{{- $given := dict }}
{{- range $name, $value := merge (deepCopy $v.settings) $v.secretSettings }}
  {{- if $value }}{{ $_ := set $given $name true }}{{ end }}
{{- end }}

{{- /* What every installation needs */}}
{{- $_ := set $reasons "image.repository is needed: no image is published, so build and push one (docs/reference/container.md)."
      (not $v.image.repository) }}
{{- $_ = set $reasons "apiTokens.secretName is needed: the API does not start without tokens."
      (not $v.apiTokens.secretName) }}
{{- $_ = set $reasons "dicom.allowedAEs is needed: the listener does not start without the titles that may call it."
      (not $v.dicom.allowedAEs) }}

{{- /* Storage */}}
{{- if $cluster }}
  {{- $_ = set $reasons "Cluster mode needs database.secretName: pods cannot share SQLite."
        (not $v.database.secretName) }}
  {{- $_ = set $reasons "Cluster mode needs redis.secretName: Redis wakes the workers."
        (not $v.redis.secretName) }}
  {{- $_ = set $reasons "Cluster mode needs spool.s3 or spool.existingClaim: workers read what other pods received."
        (not (or $v.spool.s3 $v.spool.existingClaim)) }}
{{- else }}
  {{- $_ = set $reasons "redis.secretName needs mode: cluster. The single pod does not use Redis."
        $v.redis.secretName }}
  {{- $_ = set $reasons "autoscaling needs mode: cluster. There can be only one single pod."
        $v.autoscaling.enabled }}
  {{- $_ = set $reasons "persistence.accessMode ReadWriteMany needs database.secretName: SQLite is not safe on a network file system."
        (and (eq $v.persistence.accessMode "ReadWriteMany") (not $v.database.secretName)) }}
{{- end }}
{{- $_ = set $reasons "persistence.existingClaim would go unused: the database and the spool are both elsewhere."
      (and $v.persistence.existingClaim (not (include "mammoqc.persistent" .))) }}
{{- $_ = set $reasons "Give spool.s3 or spool.existingClaim, not both."
      (and $v.spool.s3 $v.spool.existingClaim) }}
{{- $_ = set $reasons "Give model.s3 or model.volume, not both."
      (and $v.model.s3 $v.model.volume) }}
{{- $_ = set $reasons "model.subPath needs model.volume."
      (and $v.model.subPath (not $v.model.volume)) }}

{{- /* Only an install or upgrade can see a claim: offline, `lookup` finds nothing. */}}
{{- if $cluster }}
  {{- $claims := dict "spool.existingClaim" $v.spool.existingClaim "model.volume" (dig "persistentVolumeClaim" "claimName" "" $v.model.volume) }}
  {{- range $value, $claim := $claims }}
    {{- with and $claim (lookup "v1" "PersistentVolumeClaim" $.Release.Namespace $claim) }}
      {{- $shared := or (has "ReadWriteMany" .spec.accessModes) (and (eq $value "model.volume") (has "ReadOnlyMany" .spec.accessModes)) }}
      {{- $_ = set $reasons (printf "%s: the claim %s is %s, and pods on several nodes must mount it." $value $claim (join ", " .spec.accessModes))
            (not $shared) }}
    {{- end }}
  {{- end }}
{{- else if and $v.persistence.existingClaim (not $v.database.secretName) }}
  {{- with lookup "v1" "PersistentVolumeClaim" .Release.Namespace $v.persistence.existingClaim }}
    {{- $_ = set $reasons "persistence.existingClaim is ReadWriteMany: SQLite is not safe on a network file system."
          (has "ReadWriteMany" .spec.accessModes) }}
  {{- end }}
{{- end }}

{{- /* Network */}}
{{- $dicom := $v.dicom.service }}
{{- $outside := ne $dicom.type "ClusterIP" }}
{{- $_ = set $reasons "dicom.allowedAddresses and networkPolicy.dicomFrom need dicom.service.externalTrafficPolicy Local: Cluster replaces the sender's address with a node's."
      (and $outside (eq $dicom.externalTrafficPolicy "Cluster") (or $v.dicom.allowedAddresses (and $v.networkPolicy.enabled $v.networkPolicy.dicomFrom))) }}
{{- $_ = set $reasons "dicom.service.nodePort needs the type NodePort or LoadBalancer."
      (and $dicom.nodePort (not $outside)) }}
{{- $_ = set $reasons "dicom.service.loadBalancerSourceRanges needs the type LoadBalancer."
      (and $dicom.loadBalancerSourceRanges (ne $dicom.type "LoadBalancer")) }}
{{- $_ = set $reasons "dicom.tls.requireClientCertificate needs dicom.tls.secretName."
      (and $v.dicom.tls.requireClientCertificate (not $v.dicom.tls.secretName)) }}
{{- $_ = set $reasons "ingress.host is needed: the web page and the API are served at the root of a host."
      (and $v.ingress.enabled (not $v.ingress.host)) }}
{{- if $v.networkPolicy.enabled }}
  {{- $_ = set $reasons "networkPolicy.storageEgress is needed: without it no pod can reach PostgreSQL, Redis or S3."
        (and (or $cluster $v.database.secretName $v.spool.s3 $v.model.s3) (not $v.networkPolicy.storageEgress)) }}
  {{- $_ = set $reasons "networkPolicy.deliveryEgress is needed: without it no result can reach the PACS or a webhook."
        (and (or $given.PACS $given.STOW_URL $given.WEBHOOKS) (not $v.networkPolicy.deliveryEgress)) }}
{{- end }}

{{- /* GPU and scaling */}}
{{- $_ = set $reasons "gpu.tag is needed: the digest in image.tag is not the GPU image's."
      (and $v.gpu.enabled (contains "@" $v.image.tag) (not $v.gpu.tag)) }}
{{- with $v.autoscaling }}
  {{- $_ = set $reasons "autoscaling.minReplicas exceeds maxReplicas."
        (and .enabled (gt (int .minReplicas) (int .maxReplicas))) }}
  {{- $_ = set $reasons "autoscaling.prometheusUrl is needed: KEDA reads the backlog there."
        (and .enabled (eq .kind "keda") (not .prometheusUrl)) }}
{{- end }}

{{- /* Monitoring */}}
{{- with $v.monitoring }}
  {{- $_ = set $reasons "monitoring.serviceMonitor.token.secretName is needed: /metrics asks for a token."
        (and .serviceMonitor.enabled (not .serviceMonitor.token.secretName)) }}
  {{- $_ = set $reasons "monitoring.serviceMonitor.tlsConfig is needed with http.tls: Prometheus calls a pod by its address, so give serverName."
        (and .serviceMonitor.enabled $v.http.tls.secretName (not .serviceMonitor.tlsConfig)) }}
  {{- $_ = set $reasons "Rules, dashboards and autoscaling need the metrics: enable monitoring.serviceMonitor, or name your own scrape job in monitoring.job."
        (and (or .rules.enabled .dashboards.enabled $v.autoscaling.enabled) (not .serviceMonitor.enabled) (not .job)) }}
  {{- $_ = set $reasons "The chart's files/ must be symbolic links into deploy/. Clone with git -c core.symlinks=true, or use `helm package`'s archive."
        (and (or .rules.enabled .dashboards.enabled) (not ($.Files.Glob "files/dashboards/*.json"))) }}
{{- end }}

{{- /* Settings */}}
{{- $own := dict
      "API_TOKENS" "apiTokens" "DATABASE_URL" "database" "REDIS_URL" "redis" "SPOOL" "spool"
      "DATA_DIR" "persistence" "S3_ENDPOINT_URL" "s3.endpointUrl" "MODEL" "model" "PROVIDER" "gpu"
      "AE_TITLE" "dicom.aeTitle" "ALLOWED_AES" "dicom.allowedAEs" "DICOM_ALLOWED_ADDRESSES" "dicom.allowedAddresses"
      "HTTP_PORT" "http.service.port" "DICOM_PORT" "dicom.service.port"
      "HTTP_TLS_CERT" "http.tls" "HTTP_TLS_KEY" "http.tls"
      "DICOM_TLS_CERT" "dicom.tls" "DICOM_TLS_KEY" "dicom.tls" "DICOM_TLS_CLIENT_CA" "dicom.tls" }}
{{- range $name := concat (keys $v.settings) (keys $v.secretSettings) }}
  {{- $_ = set $reasons (printf "The setting %s is the chart's to make: use the value %s." $name (get $own $name))
        (hasKey $own $name) }}
  {{- $_ = set $reasons (printf "The setting %s would stop the kubelet's probes." $name)
        (has $name (list "PROBE_PORT" "HTTP_TLS_CLIENT_CA")) }}
  {{- $_ = set $reasons (printf "Write the setting %s without MAMMOQC_." $name)
        (hasPrefix "MAMMOQC_" $name) }}
  {{- $_ = set $reasons (printf "The setting %s is in both settings and secretSettings." $name)
        (and (hasKey $v.settings $name) (hasKey $v.secretSettings $name)) }}
  {{- $_ = set $reasons (printf "The setting %s is a secret: refer to it in secretSettings." $name)
        (and (has $name (list "STOW_TOKEN" "WEBHOOK_SECRET")) (hasKey $v.settings $name)) }}
{{- end }}
{{- $_ = set $reasons "The setting HTTP_ALLOWED_ADDRESSES would stop the kubelet's probes, and behind an Ingress sees only the controller: use networkPolicy.httpFrom."
      $given.HTTP_ALLOWED_ADDRESSES }}
{{- $_ = set $reasons "The setting HOST must be 0.0.0.0, or :: for IPv6: nothing could reach a pod on another address."
      (not (has (default "0.0.0.0" $v.settings.HOST) (list "0.0.0.0" "::"))) }}
{{- $_ = set $reasons "The setting WEBHOOKS needs WEBHOOK_SECRET, in secretSettings."
      (and $given.WEBHOOKS (not $given.WEBHOOK_SECRET)) }}
{{- $_ = set $reasons "The setting WORKERS is for single mode: in a cluster use worker.replicas."
      (and $cluster $given.WORKERS) }}

{{- $found := list }}
{{- range $reason, $applies := $reasons }}
  {{- if $applies }}{{ $found = append $found $reason }}{{ end }}
{{- end }}
{{- if $found }}
  {{- fail (printf "\nThese values cannot work (see docs/reference/kubernetes.md):\n- %s" (join "\n- " $found)) }}
{{- end }}
