{{- /* The single pod has none: a budget for it could only stop its node from being drained. */}}
{{- if and (eq .Values.mode "cluster") .Values.disruptionBudget.enabled }}
{{- range $name, $_ := include "mammoqc.roles" . | fromYaml }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "mammoqc.metadata" (list $ $name) | nindent 2 }}
spec:
  maxUnavailable: {{ $.Values.disruptionBudget.maxUnavailable }}
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "mammoqc.pods" (list $ $name) | nindent 6 }}
{{- end }}
{{- end }}
