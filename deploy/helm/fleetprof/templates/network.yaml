{{- if .Values.networkPolicy.enabled }}
{{- $policy := .Values.networkPolicy }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "fleetprof.metadata" . | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "fleetprof.selector" . | nindent 6 }}
  policyTypes: [Ingress, Egress]
  {{- /* A rule with nobody in it would let everybody in. */}}
  {{- with $policy.from }}
  ingress:
    - from: {{ toJson . }}
      ports: [{port: 9020}]
  {{- end }}
  egress:
    - ports: [{port: 53, protocol: UDP}, {port: 53}]
    {{- with include "fleetprof.namespaces" . | fromJsonArray }}
    # The API server.
    - ports:
        {{- range $policy.apiServer.ports }}
        - port: {{ . }}
        {{- end }}
      {{- with $policy.apiServer.cidrs }}
      to:
        {{- range . }}
        - ipBlock: {cidr: {{ quote . }}}
        {{- end }}
      {{- end }}
    # Agents.
    - ports:
        {{- range $.Values.agents.ports }}
        - port: {{ . }}
        {{- end }}
      to:
        {{- if has "*" . }}
        - namespaceSelector: {}
        {{- else }}
        - namespaceSelector:
            matchExpressions: [{key: kubernetes.io/metadata.name, operator: In, values: {{ toJson . }}}]
        {{- end }}
    {{- end }}
    {{- if .Values.storage.s3.url }}
    {{- $server := urlParse (.Values.storage.s3.endpoint | default "https://aws") }}
    # S3, and the service that trades the account's token for keys.
    - ports:
        {{- range list "443" (regexFind ":[0-9]+$" $server.host | trimPrefix ":" | default (ternary "80" "443" (eq $server.scheme "http"))) | uniq }}
        - port: {{ . }}
        {{- end }}
    {{- end }}
    {{- range $policy.egress }}
    - {{ toJson . }}
    {{- end }}
{{- end }}
