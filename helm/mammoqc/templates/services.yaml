{{- $single := eq .Values.mode "single" }}
{{- range $port, $role := dict "http" "api" "dicom" "listener" }}
{{- $own := get $.Values $port }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "mammoqc.metadata" (list $ $port) | nindent 2 }}
    app.kubernetes.io/component: {{ $port }}
  {{- with $own.service.annotations }}
  annotations: {{ toJson . }}
  {{- end }}
spec:
  type: {{ $own.service.type }}
  {{- if and (eq $port "dicom") (ne $own.service.type "ClusterIP") }}
  externalTrafficPolicy: {{ $own.service.externalTrafficPolicy }}
  {{- end }}
  {{- with $own.service.loadBalancerSourceRanges }}
  loadBalancerSourceRanges: {{ toJson . }}
  {{- end }}
  {{- if $single }}
  # No other pod could answer, and an unready one still gives results and says what is wrong.
  publishNotReadyAddresses: true
  {{- end }}
  selector:
    {{- include "mammoqc.pods" (list $ (ternary "single" $role $single)) | nindent 4 }}
  ports:
    - name: {{ $port }}
      protocol: TCP
      port: {{ $own.service.port }}
      targetPort: {{ $port }}
      {{- if eq $port "http" }}
      appProtocol: {{ empty $own.tls.secretName | ternary "http" "https" }}
      {{- end }}
      {{- with $own.service.nodePort }}
      nodePort: {{ . }}
      {{- end }}
{{- end }}
