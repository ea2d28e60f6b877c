{{- if and .Values.serviceMonitor.enabled .Values.hub.enabled }}
{{- $monitor := .Values.serviceMonitor }}
{{- $name := include "fleetprof.name" . }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{ merge (dict) $monitor.labels (include "fleetprof.labels" . | fromYaml) | toJson }}
spec:
  selector:
    matchLabels: {{- include "fleetprof.selector" . | nindent 6 }}
  endpoints:
    - port: web
      path: /metrics
      interval: {{ $monitor.interval }}
      authorization:
        credentials: {name: {{ quote $monitor.tokenSecret }}, key: token}
      {{- with .Values.hub.httpsSecret }}
      scheme: https
      {{- $own := dict "serverName" (printf "%s.%s.svc" $name $.Release.Namespace) "ca" (dict "secret" (dict "name" . "key" "ca.crt")) }}
      tlsConfig: {{ $monitor.tlsConfig | default $own | toJson }}
      {{- end }}
{{- end }}
