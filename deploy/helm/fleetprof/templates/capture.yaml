{{- if .Values.capture.run }}
{{- $capture := .Values.capture }}
{{- $run := kindIs "float64" $capture.run | ternary (int64 $capture.run) $capture.run | toString }}
{{- $name := printf "%s-%s" (include "fleetprof.name" .) $run }}
{{- if or (gt (len $name) 52) (not (regexMatch "^[a-z0-9-]*[a-z0-9]$" $name)) }}
{{- $name = printf "%s-%s" (include "fleetprof.name" .) (sha256sum $run | trunc 10) }}
{{- end }}
{{- /* A Job cannot be changed, and an upgrade must not capture again. So one that exists is left alone. */}}
{{- if not (lookup "batch/v1" "Job" .Release.Namespace $name) }}
{{- $storage := dict "root" . "secrets" (include "fleetprof.clientSecrets" . | fromJson) }}
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "fleetprof.labels" . | nindent 4 }}
  annotations: {helm.sh/resource-policy: keep}
spec:
  completionMode: Indexed
  completions: {{ $capture.shards }}
  parallelism: {{ $capture.shards }}
  # A second try would miss the window. A shard that fails does not end the others.
  backoffLimitPerIndex: 0
  template:
    metadata:
      labels: {{ merge (dict "app.kubernetes.io/component" "capture") (include "fleetprof.selector" . | fromYaml) .Values.podLabels | toJson }}
      annotations: {{ toJson .Values.podAnnotations }}
    spec:
      restartPolicy: Never
      {{- include "fleetprof.pod" . | nindent 6 }}
      containers:
        - name: capture
          args:
            - capture
            {{- include "fleetprof.targetsAndLogdir" . | trim | nindent 12 }}
            - --shard=$(JOB_COMPLETION_INDEX)/{{ $capture.shards }}
            - --run={{ $run }}
            - --start-at={{ $capture.startAt | default (add (now | unixEpoch) $capture.startDelay) }}
            - --duration={{ $capture.duration }}
            {{- include "fleetprof.words" $capture.args | trim | nindent 12 }}
          {{- include "fleetprof.container" . | nindent 10 }}
          resources: {{ toJson $capture.resources }}
          volumeMounts: {{- include "fleetprof.mounts" $storage | nindent 12 }}
      volumes: {{- include "fleetprof.volumes" $storage | nindent 8 }}
{{- end }}
{{- end }}
