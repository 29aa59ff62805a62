{{/* Variables from a map of settings. What is empty is left to the service's default. */}}
{{- define "mammoqc.settings" -}}
{{- range $name, $value := . }}
{{- $text := toJson $value }}
{{- if kindIs "string" $value }}
{{- $text = $value }}
{{- else if kindIs "invalid" $value }}
{{- $text = "" }}
{{- else if and (kindIs "slice" $value) (not (hasPrefix "[{" $text)) }}
{{- $text = join "," $value }}
{{- end }}
{{- if $text }}
- name: MAMMOQC_{{ $name }}
  {{- /* Kubernetes would expand $(NAME), and turns $$ into $. */}}
  value: {{ replace "$" "$$" $text | toJson }}
{{- end }}
{{- end }}
{{- end }}

{{/* Variables from a map of references to Secrets. */}}
{{- define "mammoqc.secretSettings" -}}
{{- range $name, $secret := . }}
{{- if $secret.secretName }}
- name: MAMMOQC_{{ $name }}
  valueFrom:
    secretKeyRef: {name: {{ quote $secret.secretName }}, key: {{ quote $secret.key }}}
{{- end }}
{{- end }}
{{- end }}

{{- define "mammoqc.s3Environment" -}}
{{- include "mammoqc.settings" (dict "S3_ENDPOINT_URL" .Values.s3.endpointUrl) }}
{{- with .Values.s3.region }}
- {name: AWS_DEFAULT_REGION, value: {{ quote . }}}
{{- end }}
{{- with $secret := .Values.s3.credentialsSecretName }}
{{- range list "AWS_ACCESS_KEY_ID" "AWS_SECRET_ACCESS_KEY" }}
- name: {{ . }}
  valueFrom:
    secretKeyRef: {name: {{ quote $secret }}, key: {{ . }}}
{{- end }}
{{- end }}
{{- end }}

{{- define "mammoqc.extraEnvironment" -}}
{{- with .Values.extraEnv }}
{{ toYaml . }}
{{- end }}
{{- end }}

{{/* A role's variables. It gets only the keys and tokens that it uses. */}}
{{- define "mammoqc.environment" -}}
{{- $ := first . }}
{{- $v := $.Values }}
{{- $role := get (include "mammoqc.roles" $ | fromYaml) (last .) }}
{{- $plain := dict "HOST" "0.0.0.0" "DATA_DIR" "/data" "AE_TITLE" $v.dicom.aeTitle }}
{{- $secret := dict "DATABASE_URL" $v.database "REDIS_URL" $v.redis }}
{{- $_ := set $plain "SPOOL" ($v.spool.existingClaim | empty | ternary $v.spool.s3 "/spool") }}
{{- if $role.http }}
  {{- $_ = set $secret "API_TOKENS" $v.apiTokens }}
  {{- if $v.http.tls.secretName }}
    {{- $_ = merge $plain (dict "HTTP_TLS_CERT" "/tls/http/tls.crt" "HTTP_TLS_KEY" "/tls/http/tls.key") }}
  {{- end }}
{{- else }}
  {{- $_ = set $plain "PROBE_PORT" 8001 }}
{{- end }}
{{- if $role.dicom }}
  {{- $_ = merge $plain (dict "ALLOWED_AES" $v.dicom.allowedAEs "DICOM_ALLOWED_ADDRESSES" $v.dicom.allowedAddresses) }}
  {{- if $v.dicom.tls.secretName }}
    {{- $_ = merge $plain (dict "DICOM_TLS_CERT" "/tls/dicom/tls.crt" "DICOM_TLS_KEY" "/tls/dicom/tls.key") }}
  {{- end }}
  {{- if $v.dicom.tls.requireClientCertificate }}
    {{- $_ = set $plain "DICOM_TLS_CLIENT_CA" "/tls/dicom/ca.crt" }}
  {{- end }}
{{- end }}
{{- if $role.scores }}
  {{- $_ = set $plain "PROVIDER" (ternary "cuda" "cpu" $v.gpu.enabled) }}
  {{- if or $v.model.s3 $v.model.volume }}
    {{- $_ = set $plain "MODEL" "/model" }}
  {{- end }}
{{- end }}
{{- $plain = merge (deepCopy $v.settings) $plain }}
{{- $secret = merge $secret $v.secretSettings }}
{{- if eq $role.command "worker" }}
  {{- range list "STOW_URL" "STOW_TOKEN" "WEBHOOKS" "WEBHOOK_SECRET" }}
    {{- $_ = unset $plain . }}
    {{- $_ = unset $secret . }}
  {{- end }}
{{- end }}
{{- include "mammoqc.settings" $plain }}
{{- include "mammoqc.secretSettings" $secret }}
{{- if $v.spool.s3 }}
{{- include "mammoqc.s3Environment" $ }}
{{- end }}
{{- include "mammoqc.extraEnvironment" $ }}
{{- end }}
