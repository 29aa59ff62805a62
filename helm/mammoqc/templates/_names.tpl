{{- define "mammoqc.name" -}}
{{- $name := contains "mammoqc" .Release.Name | ternary .Release.Name (print .Release.Name "-mammoqc") -}}
{{- if gt (len $name) 52 -}}
{{- printf "%s-%s" (trunc 45 $name | trimSuffix "-") (sha256sum $name | trunc 6) -}}
{{- else -}}
{{- $name -}}
{{- end -}}
{{- end }}

{{- define "mammoqc.selector" -}}
app.kubernetes.io/name: mammoqc
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "mammoqc.labels" -}}
{{ include "mammoqc.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ printf "%s-%s" .Chart.Name .Chart.Version | replace "+" "_" }}
{{- end }}

{{/* The pods of one role. Takes (list $ ROLE), as all templates below that need a role. */}}
{{- define "mammoqc.pods" -}}
{{ include "mammoqc.selector" (first .) }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{/* An object's name, namespace and labels. Takes (list $ SUFFIX). */}}
{{- define "mammoqc.metadata" -}}
{{- $ := first . -}}
name: {{ include "mammoqc.name" $ }}-{{ last . }}
namespace: {{ $.Release.Namespace | quote }}
labels:
  {{- include "mammoqc.labels" $ | nindent 2 }}
{{- end }}

{{/* The roles of this mode, and what each does. */}}
{{- define "mammoqc.roles" -}}
{{- if eq .Values.mode "single" -}}
single: {command: serve, http: true, dicom: true, scores: true}
{{- else -}}
api: {command: api, http: true, dicom: false, scores: false}
listener: {command: listener, http: false, dicom: true, scores: false}
worker: {command: worker, http: false, dicom: false, scores: true}
{{- end -}}
{{- end }}

{{- define "mammoqc.tag" -}}
{{ .Values.image.tag | default .Chart.AppVersion }}
{{- end }}

{{- define "mammoqc.job" -}}
{{ .Values.monitoring.job | default (printf "%s/%s" .Release.Namespace (include "mammoqc.name" .)) }}
{{- end }}

{{/* Non-empty if the single pod keeps its database or its spool on its own volume. */}}
{{- define "mammoqc.persistent" -}}
{{- $elsewhere := and .Values.database.secretName (or .Values.spool.s3 .Values.spool.existingClaim) -}}
{{- if and (eq .Values.mode "single") (not $elsewhere) }}yes{{ end -}}
{{- end }}
