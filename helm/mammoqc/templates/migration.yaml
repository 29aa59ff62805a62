{{- /* Hooks run before the release's own objects exist, so the Job leans on none of them. */}}
{{- $v := .Values }}
{{- if and (eq $v.mode "cluster") $v.migrations.enabled (not $v.maintenance) }}
{{- $it := list . "migrate" }}
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "mammoqc.metadata" $it | nindent 2 }}
  annotations:
    helm.sh/hook: pre-install,pre-upgrade
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  backoffLimit: 3
  activeDeadlineSeconds: {{ int $v.migrations.deadlineSeconds }}
  template:
    metadata:
      labels:
        {{- include "mammoqc.pods" $it | nindent 8 }}
      {{- with $v.migrations.podAnnotations }}
      annotations: {{ toJson . }}
      {{- end }}
    spec:
      restartPolicy: Never
      {{- include "mammoqc.podSettings" (list . "api") | nindent 6 }}
      containers:
        - name: mammoqc
          {{- include "mammoqc.containerSettings" $it | nindent 10 }}
          args: [migrate]
          env:
            {{- include "mammoqc.secretSettings" (dict "DATABASE_URL" $v.database) | indent 12 }}
            {{- include "mammoqc.extraEnvironment" . | indent 12 }}
          resources: {{ toJson $v.api.resources }}
          volumeMounts: {{ prepend $v.extraVolumeMounts (dict "name" "tmp" "mountPath" "/tmp") | toJson }}
      volumes: {{ prepend $v.extraVolumes (dict "name" "tmp" "emptyDir" dict) | toJson }}
{{- if $v.networkPolicy.enabled }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "mammoqc.metadata" $it | nindent 2 }}
  annotations:
    helm.sh/hook: pre-install,pre-upgrade
    helm.sh/hook-weight: "-1"
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  {{- include "mammoqc.policy" $it | nindent 2 }}
{{- end }}
{{- end }}
