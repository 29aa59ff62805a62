{{/* What every pod has. Takes (list $ ROLE). */}}
{{- define "mammoqc.podSettings" -}}
{{- $v := (first .).Values -}}
automountServiceAccountToken: false
# Service links would set variables such as MAMMOQC_HTTP_PORT=tcp://...
enableServiceLinks: false
securityContext: {{ toJson $v.podSecurityContext }}
{{- with $v.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
{{- with pick (get $v (last .)) "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
{{ toYaml . }}
{{- end }}
{{- end }}

{{/* What every container has. Takes (list $ ROLE). */}}
{{- define "mammoqc.containerSettings" -}}
{{- $ := first . }}
{{- $v := $.Values }}
{{- $tag := include "mammoqc.tag" $ }}
{{- if and $v.gpu.enabled (has (last .) (list "single" "worker")) }}
{{- $tag = $v.gpu.tag | default (print $tag "-gpu") }}
{{- end -}}
image: {{ printf "%s:%s" $v.image.repository $tag | quote }}
imagePullPolicy: {{ $v.image.pullPolicy }}
securityContext: {{ toJson $v.securityContext }}
terminationMessagePolicy: FallbackToLogsOnError
{{- end }}

{{/* A role's volumes, each with its `source` and its `mount`. Takes (list $ ROLE). */}}
{{- define "mammoqc.volumes" -}}
{{- $ := first . }}
{{- $v := $.Values }}
{{- $role := get (include "mammoqc.roles" $ | fromYaml) (last .) }}
tmp:
  source: {emptyDir: {}}
  mount: {mountPath: /tmp}
data:
  {{- if include "mammoqc.persistent" $ }}
  source:
    persistentVolumeClaim:
      claimName: {{ $v.persistence.existingClaim | default (print (include "mammoqc.name" $) "-data") | quote }}
  {{- else }}
  source: {emptyDir: {}}
  {{- end }}
  mount: {mountPath: /data}
{{- with $v.spool.existingClaim }}
spool:
  source: {persistentVolumeClaim: {claimName: {{ quote . }}}}
  mount: {mountPath: /spool}
{{- end }}
{{- if and $role.scores (or $v.model.s3 $v.model.volume) }}
model:
  source: {{ $v.model.volume | default (dict "emptyDir" dict) | toJson }}
  mount: {mountPath: /model, readOnly: true{{ with $v.model.subPath }}, subPath: {{ quote . }}{{ end }}}
{{- end }}
{{- range $port := list "http" "dicom" }}
{{- with and (get $role $port) (get $v $port).tls.secretName }}
{{ $port }}-tls:
  source: {secret: {secretName: {{ quote . }}}}
  mount: {mountPath: /tls/{{ $port }}, readOnly: true}
{{- end }}
{{- end }}
{{- end }}
