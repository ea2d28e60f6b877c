{{/* What the pods of the hub and of the Job have in common. */}}

{{- define "fleetprof.pod" -}}
serviceAccountName: {{ include "fleetprof.name" . }}
automountServiceAccountToken: true
enableServiceLinks: false
# A capture that is told to end first saves what it has.
terminationGracePeriodSeconds: 120
securityContext: {{ toJson .Values.podSecurityContext }}
nodeSelector: {{ merge (dict) .Values.nodeSelector (dict "kubernetes.io/arch" "amd64") | toJson }}
tolerations: {{ toJson .Values.tolerations }}
affinity: {{ toJson .Values.affinity }}
{{- with .Values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
{{- end -}}

{{- define "fleetprof.container" -}}
{{- $s3 := .Values.storage.s3 -}}
image: {{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
terminationMessagePolicy: FallbackToLogsOnError
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- if and $s3.url $s3.secret }}
envFrom:
  - secretRef: {name: {{ quote $s3.secret }}}
{{- end }}
env:
  {{- /* As variables, these also serve `kubectl exec ... fleetprof capture`. */}}
  {{- with .Values.agents }}
  {{- if and $.Values.targets .tls }}
  - {name: FLEETPROF_CLIENT_TLS_CA, value: /secrets/agents/ca.crt}
  - {name: FLEETPROF_CLIENT_TLS_SERVER_NAME, value: {{ quote .serverName }}}
  {{- if .clientCertificate }}
  - {name: FLEETPROF_CLIENT_TLS_CERT, value: /secrets/agents/tls.crt}
  - {name: FLEETPROF_CLIENT_TLS_KEY, value: /secrets/agents/tls.key}
  {{- end }}
  {{- else if not .tls }}
  - {name: FLEETPROF_CLIENT_INSECURE, value: "1"}
  {{- end }}
  {{- if .tokenSecret }}
  - {name: FLEETPROF_CLIENT_TOKEN_FILE, value: /secrets/agent-token/token}
  {{- end }}
  {{- end }}
  {{- if $s3.url }}
  {{- with $s3.endpoint }}
  - {name: AWS_ENDPOINT_URL_S3, value: {{ quote . }}}
  {{- end }}
  {{- with $s3.region }}
  - {name: AWS_REGION, value: {{ quote . }}}
  {{- end }}
  {{- if $s3.caSecret }}
  - {name: AWS_CA_BUNDLE, value: /secrets/s3/ca.crt}
  {{- end }}
  {{- end }}
  {{- range .Values.env }}
  - {{ toJson . }}
  {{- end }}
{{- end -}}

{{/* Lines of a container's args. Kubernetes would take $(NAME) for a variable, and $$ for $. */}}
{{- define "fleetprof.words" -}}
{{- range . }}
- {{ kindIs "float64" . | ternary (int64 .) . | toString | replace "$" "$$" | toJson }}
{{- end }}
{{- end -}}

{{- define "fleetprof.targetsAndLogdir" -}}
{{- $words := list -}}
{{- range .Values.targets -}}
{{- $words = append $words (printf "k8s:%s/%s" (.namespace | default $.Release.Namespace) (.selector | default "") | trimSuffix "/") -}}
{{- end -}}
{{- include "fleetprof.words" (append $words (print "--logdir=" (.Values.storage.s3.url | default "/logs"))) -}}
{{- end -}}

{{/* The secrets that a client mounts, as a JSON object of folder and secret. */}}
{{- define "fleetprof.clientSecrets" -}}
{{- $agents := .Values.agents -}}
{{- $s3 := .Values.storage.s3 -}}
{{- dict "agents" (and .Values.targets $agents.tls $agents.secret) "agent-token" $agents.tokenSecret "s3" (and $s3.url $s3.caSecret) | toJson -}}
{{- end -}}

{{/* These two take the root and such an object. A whole secret is mounted, because only then is it kept up to date. */}}
{{- define "fleetprof.mounts" -}}
- {name: tmp, mountPath: /tmp}
- {name: cache, mountPath: /cache}
{{- if not .root.Values.storage.s3.url }}
- {name: logs, mountPath: /logs}
{{- end }}
{{- range $folder, $secret := .secrets }}
{{- if $secret }}
- {name: {{ $folder }}, mountPath: /secrets/{{ $folder }}, readOnly: true}
{{- end }}
{{- end }}
{{- end -}}

{{- define "fleetprof.volumes" -}}
- {name: tmp, emptyDir: {}}
- {name: cache, emptyDir: {}}
{{- if not .root.Values.storage.s3.url }}
- name: logs
  persistentVolumeClaim:
    claimName: {{ .root.Values.storage.volume.existingClaim | default (include "fleetprof.name" .root) | quote }}
{{- end }}
{{- range $folder, $secret := .secrets }}
{{- if $secret }}
- name: {{ $folder }}
  secret: {secretName: {{ quote $secret }}}
{{- end }}
{{- end }}
{{- end -}}
