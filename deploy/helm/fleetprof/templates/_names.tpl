{{/* Short enough for a Job's pods to add their suffixes. */}}
{{- define "fleetprof.name" -}}
{{- $name := ternary .Release.Name (printf "%s-fleetprof" .Release.Name) (contains "fleetprof" .Release.Name) -}}
{{- if gt (len $name) 40 -}}
{{- $name = printf "%s-%s" (trunc 33 $name) (sha256sum $name | trunc 6) -}}
{{- end -}}
{{- $name -}}
{{- end -}}

{{- define "fleetprof.selector" -}}
app.kubernetes.io/name: fleetprof
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "fleetprof.hubSelector" -}}
{{ include "fleetprof.selector" . }}
app.kubernetes.io/component: hub
{{- end -}}

{{- define "fleetprof.labels" -}}
{{ include "fleetprof.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end -}}

{{- define "fleetprof.metadata" -}}
name: {{ include "fleetprof.name" . }}
namespace: {{ .Release.Namespace | quote }}
labels: {{- include "fleetprof.labels" . | nindent 2 }}
{{- end -}}

{{/* The targets' namespaces, each once, as a JSON array. "*" stands alone. */}}
{{- define "fleetprof.namespaces" -}}
{{- $all := list -}}
{{- range .Values.targets -}}
{{- $all = append $all (.namespace | default $.Release.Namespace) -}}
{{- end -}}
{{- ternary (list "*") (uniq $all) (has "*" $all) | toJson -}}
{{- end -}}
