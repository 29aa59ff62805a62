{{- with .Values.autoscaling }}
{{- if and .enabled (not $.Values.maintenance) }}
{{- $target := dict "apiVersion" "apps/v1" "kind" "Deployment" "name" (print (include "mammoqc.name" $) "-worker") }}
{{- $behavior := dict "scaleDown" (dict "stabilizationWindowSeconds" .scaleDownSeconds) }}
{{- if eq .kind "keda" }}
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  {{- include "mammoqc.metadata" (list $ "worker") | nindent 2 }}
spec:
  scaleTargetRef: {{ toJson $target }}
  minReplicaCount: {{ .minReplicas }}
  maxReplicaCount: {{ .maxReplicas }}
  advanced:
    horizontalPodAutoscalerConfig:
      behavior: {{ toJson $behavior }}
  triggers:
    - type: prometheus
      metadata:
        serverAddress: {{ quote .prometheusUrl }}
        # Every API pod reports the whole backlog, with the images that are being scored.
        query: {{ printf "sum(max by (priority) (mammoqc_backlog{job=%q}))" (include "mammoqc.job" $) | quote }}
        threshold: {{ int .backlogPerWorker | quote }}
        ignoreNullValues: "false"  # no answer is not an empty backlog
        {{- range $key, $value := .triggerMetadata }}
        {{ $key }}: {{ quote $value }}
        {{- end }}
      {{- with .authenticationRef }}
      authenticationRef: {name: {{ quote . }}}
      {{- end }}
{{- else }}
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  {{- include "mammoqc.metadata" (list $ "worker") | nindent 2 }}
spec:
  scaleTargetRef: {{ toJson $target }}
  minReplicas: {{ .minReplicas }}
  maxReplicas: {{ .maxReplicas }}
  behavior: {{ toJson $behavior }}
  metrics:
    - type: External
      external:
        metric:
          name: {{ quote .externalMetric }}
          selector:
            matchLabels: {service: {{ include "mammoqc.name" $ }}-http}
        target: {type: AverageValue, averageValue: {{ int .backlogPerWorker | quote }}}
{{- end }}
{{- end }}
{{- end }}
