{{- $v := .Values }}
{{- range $name, $role := include "mammoqc.roles" . | fromYaml }}
{{- $it := list $ $name }}
{{- $own := get $v $name }}
{{- $gpu := and $role.scores $v.gpu.enabled }}
{{- $volumes := include "mammoqc.volumes" $it | fromYaml }}
{{- $probe := dict "port" (ternary "http" "probe" $role.http) }}
{{- if and $role.http $v.http.tls.secretName }}{{ $_ := set $probe "scheme" "HTTPS" }}{{ end }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "mammoqc.metadata" $it | nindent 2 }}
spec:
  {{- if $v.maintenance }}
  replicas: {{ ternary 1 0 $role.http }}
  {{- else if not (and $role.scores $v.autoscaling.enabled) }}
  replicas: {{ dig "replicas" 1 $own }}
  {{- end }}
  progressDeadlineSeconds: {{ add $v.startupSeconds 600 }}
  strategy:
    {{- if eq $name "single" }}
    type: Recreate  # the old pod must let go of the volume
    {{- else if $gpu }}
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}  # there may be no GPU to spare
    {{- else }}
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
    {{- end }}
  selector:
    matchLabels:
      {{- include "mammoqc.pods" $it | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "mammoqc.pods" $it | fromYaml) (default dict $own.podLabels) | toYaml | nindent 8 }}
      {{- with $own.podAnnotations }}
      annotations: {{ toJson . }}
      {{- end }}
    spec:
      {{- include "mammoqc.podSettings" $it | nindent 6 }}
      {{- with $v.serviceAccount.name | default (ternary (include "mammoqc.name" $) "" $v.serviceAccount.create) }}
      serviceAccountName: {{ quote . }}
      {{- end }}
      {{- with and $gpu $v.gpu.runtimeClassName }}
      runtimeClassName: {{ quote . }}
      {{- end }}
      {{- if eq $name "single" }}
      shareProcessNamespace: true  # so that the decoders of a worker that died are reaped
      {{- end }}
      {{- /* Transfers drain first, and then the workers. */}}
      terminationGracePeriodSeconds: {{ $v.settings.DRAIN_SECONDS | default 25 | ceil | mul 2 | add 15 }}
      {{- if $own.topologySpreadConstraints }}
      topologySpreadConstraints: {{ toJson $own.topologySpreadConstraints }}
      {{- else if ne $name "single" }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "mammoqc.pods" $it | nindent 14 }}
      {{- end }}
      {{- if and $role.scores $v.model.s3 }}
      initContainers:
        - name: fetch-model
          {{- include "mammoqc.containerSettings" $it | nindent 10 }}
          args: [fetch-model, {{ quote $v.model.s3 }}, --out, /model]
          env:
            {{- include "mammoqc.s3Environment" $ | indent 12 }}
            {{- include "mammoqc.extraEnvironment" $ | indent 12 }}
          resources: {{ toJson $own.resources }}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
            - {name: model, mountPath: /model}
            {{- range $v.extraVolumeMounts }}
            - {{ toJson . }}
            {{- end }}
      {{- end }}
      containers:
        - name: mammoqc
          {{- include "mammoqc.containerSettings" $it | nindent 10 }}
          {{- if $v.maintenance }}
          command: [python, -c, "import signal, sys; signal.signal(signal.SIGTERM, lambda *_: sys.exit()); signal.pause()"]
          {{- else }}
          args: [{{ $role.command }}]
          {{- end }}
          env:
            {{- include "mammoqc.environment" $it | indent 12 }}
          ports:
            - {name: {{ $probe.port }}, containerPort: {{ ternary 8000 8001 $role.http }}}
            {{- if $role.dicom }}
            - {name: dicom, containerPort: 11112}
            {{- end }}
          {{- if not $v.maintenance }}
          # No port answers until the database is migrated and the model is loaded.
          startupProbe:
            httpGet: {{ merge (dict "path" "/healthz") $probe | toJson }}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: {{ div (add1 $v.startupSeconds) 2 }}
          livenessProbe:
            httpGet: {{ merge (dict "path" "/healthz") $probe | toJson }}
            periodSeconds: 20
            timeoutSeconds: 10
          readinessProbe:
            {{- /* An outage fails /readyz on all pods at once. They stay in their Service, to refuse images and count that. */}}
            httpGet: {{ merge (dict "path" ($role.scores | ternary "/readyz" "/healthz")) $probe | toJson }}
            periodSeconds: 10
            timeoutSeconds: 10
          {{- end }}
          {{- if not $role.scores }}
          lifecycle:
            preStop:
              exec: {command: [sleep, "5"]}  # until the Service has stopped sending
          {{- end }}
          {{- $resources := deepCopy (default dict $own.resources) }}
          {{- if $gpu }}{{ $_ := merge $resources (dict "limits" (dict $v.gpu.resource 1)) }}{{ end }}
          resources: {{ toJson $resources }}
          volumeMounts:
            {{- range $volume, $parts := $volumes }}
            - {{ set $parts.mount "name" $volume | toJson }}
            {{- end }}
            {{- range $v.extraVolumeMounts }}
            - {{ toJson . }}
            {{- end }}
      volumes:
        {{- range $volume, $parts := $volumes }}
        - {{ set $parts.source "name" $volume | toJson }}
        {{- end }}
        {{- range $v.extraVolumes }}
        - {{ toJson . }}
        {{- end }}
{{- end }}
