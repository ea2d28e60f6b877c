{{- include "fleetprof.checks" . -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "fleetprof.metadata" . | nindent 2 }}
  annotations: {{ toJson .Values.serviceAccount.annotations }}
automountServiceAccountToken: false
{{- if .Values.rbac.create }}
{{- /* Releases of one name in two namespaces may have the same targets. */}}
{{- $name := printf "%s:%s" .Release.Namespace (include "fleetprof.name" .) | quote }}
{{- range include "fleetprof.namespaces" . | fromJsonArray }}
{{- $kind := ternary "ClusterRole" "Role" (eq . "*") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  name: {{ $name }}
  {{- if ne . "*" }}
  namespace: {{ quote . }}
  {{- end }}
  labels: {{- include "fleetprof.labels" $ | nindent 4 }}
rules:
  - {apiGroups: [""], resources: [pods], verbs: [list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  name: {{ $name }}
  {{- if ne . "*" }}
  namespace: {{ quote . }}
  {{- end }}
  labels: {{- include "fleetprof.labels" $ | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ include "fleetprof.name" $ }}, namespace: {{ quote $.Release.Namespace }}}
{{- end }}
{{- end }}
