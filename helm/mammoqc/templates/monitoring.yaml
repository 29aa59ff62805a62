{{- /* files/ holds links to the rules and dashboards in deploy/, which Compose uses too. */}}
{{- $job := include "mammoqc.job" . }}
{{- with .Values.monitoring.serviceMonitor }}
{{- if .enabled }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "mammoqc.metadata" (list $ "http") | nindent 2 }}
    {{- with .labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  selector:
    matchLabels:
      {{- include "mammoqc.pods" (list $ "http") | nindent 6 }}
  endpoints:
    - port: http
      path: /metrics
      interval: {{ .interval }}
      {{- if $.Values.http.tls.secretName }}
      scheme: https
      tlsConfig: {{ toJson .tlsConfig }}
      {{- end }}
      authorization:
        credentials: {name: {{ quote .token.secretName }}, key: {{ quote .token.key }}}
      relabelings:
        - {action: replace, targetLabel: job, replacement: {{ quote $job }}}
{{- end }}
{{- end }}

{{- with .Values.monitoring.rules }}
{{- if .enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "mammoqc.metadata" (list $ "rules") | nindent 2 }}
    {{- with .labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  {{- $.Files.Get "files/rules.yml" | replace `job="mammoqc"` (printf "job=%q" $job) | fromYaml | toYaml | nindent 2 }}
{{- end }}
{{- end }}

{{- with .Values.monitoring.dashboards }}
{{- if .enabled }}
{{- $id := sha256sum $job | trunc 8 }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "mammoqc.name" $ }}-dashboards{{ if .namespace }}-{{ $id }}{{ end }}
  namespace: {{ .namespace | default $.Release.Namespace | quote }}
  labels:
    {{- include "mammoqc.labels" $ | nindent 4 }}
    {{- with .labels }}{{ toYaml . | nindent 4 }}{{ end }}
  {{- with .annotations }}
  annotations: {{ toJson . }}
  {{- end }}
data:
  {{- range $path, $_ := $.Files.Glob "files/dashboards/*.json" }}
  {{- $text := $.Files.Get $path | replace `job=\"mammoqc\"` (printf `job=\"%s\"` $job) }}
  {{- if $.Values.ingress.enabled }}
  {{- $text = replace "http://localhost:8000" (print "https://" $.Values.ingress.host) $text }}
  {{- end }}
  {{- /* Several installations may share a Grafana, where files, ids and titles must differ. */}}
  {{- $board := mustFromJson $text }}
  {{- $_ := set $board "uid" (printf "%s-%s" $board.uid $id) }}
  {{- $_ := set $board "title" (printf "%s (%s)" $board.title $job) }}
  mammoqc-{{ $id }}-{{ base $path }}: {{ toJson $board | toJson }}
  {{- end }}
{{- end }}
{{- end }}
