{{- /* Takes (list $ ROLE). The kubelet's probes need no rule. */}}
{{- define "mammoqc.policy" -}}
{{- $ := first . }}
{{- $policy := $.Values.networkPolicy }}
{{- $role := get (include "mammoqc.roles" $ | fromYaml) (last .) | default dict -}}
podSelector:
  matchLabels:
    {{- include "mammoqc.pods" . | nindent 4 }}
policyTypes: [Ingress, Egress]
{{- if or $role.http $role.dicom }}
ingress:
  {{- range $port, $number := dict "http" 8000 "dicom" 11112 }}
  {{- if get $role $port }}
  - ports: [{protocol: TCP, port: {{ $number }}}]
    {{- with get $policy (print $port "From") }}
    from: {{ toJson . }}
    {{- end }}
  {{- end }}
  {{- end }}
{{- end }}
egress:
  - ports: [{protocol: UDP, port: 53}, {protocol: TCP, port: 53}]
    {{- with $policy.dnsTo }}
    to: {{ toJson . }}
    {{- end }}
  {{- /* A policy sees the port of the DNS pod, not of its Service, and OpenShift's differs. */}}
  - ports: [{protocol: UDP, port: 5353}, {protocol: TCP, port: 5353}]
    to: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: openshift-dns}}}]
  {{- range $policy.storageEgress }}
  - {{ toJson . }}
  {{- end }}
  {{- if or $role.http $role.dicom }}
  {{- range $policy.deliveryEgress }}
  - {{ toJson . }}
  {{- end }}
  {{- end }}
{{- end }}

{{- if .Values.networkPolicy.enabled }}
{{- range $name, $_ := include "mammoqc.roles" . | fromYaml }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "mammoqc.metadata" (list $ $name) | nindent 2 }}
spec:
  {{- include "mammoqc.policy" (list $ $name) | nindent 2 }}
{{- end }}
{{- end }}
