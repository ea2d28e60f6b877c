{{- if .Values.hub.enabled }}
{{- $hub := .Values.hub }}
{{- $name := include "fleetprof.name" . }}
{{- $secrets := include "fleetprof.clientSecrets" . | fromJson | merge (dict "https" $hub.httpsSecret "users" $hub.usersSecret) }}
{{- $scheme := ternary "HTTP" "HTTPS" (empty $hub.httpsSecret) }}

{{- $words := list (printf "--listen=%s:9020" $hub.listen) "--cache=/cache/hub" (print "--cache-size=" $hub.cacheSize) }}
{{- $service := printf "%s.%s" $name .Release.Namespace }}
{{- range list $name $service (print $service ".svc") (print $service ".svc.cluster.local") }}
{{- $words = append $words (print "--allow-host=" .) }}
{{- end }}
{{- if $hub.httpsSecret }}
{{- $words = concat $words (list "--https-cert=/secrets/https/tls.crt" "--https-key=/secrets/https/tls.key") }}
{{- end }}
{{- if $hub.usersSecret }}
{{- $words = append $words "--tokens=/secrets/users/users.txt" }}
{{- end }}
{{- range $option, $value := dict "url" $hub.url "proxy-header" $hub.proxy.header "keep-age" $hub.keepAge "keep-size" $hub.keepSize }}
{{- if $value }}
{{- $words = append $words (printf "--%s=%s" $option $value) }}
{{- end }}
{{- end }}
{{- range $hub.proxy.from }}
{{- $words = append $words (print "--proxy-from=" .) }}
{{- end }}
{{- range $hub.proxy.operators }}
{{- $words = concat $words (list "--operator" .) }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "fleetprof.metadata" . | nindent 2 }}
spec:
  replicas: {{ $hub.replicas }}
  strategy:
    {{- if or .Values.storage.s3.url (eq .Values.storage.volume.accessMode "ReadWriteMany") }}
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
    {{- else }}
    # A new pod could not mount the volume while the old one has it.
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
    {{- end }}
  selector:
    matchLabels: {{- include "fleetprof.hubSelector" . | nindent 6 }}
  template:
    metadata:
      labels: {{ merge (include "fleetprof.hubSelector" . | fromYaml) .Values.podLabels | toJson }}
      annotations: {{ toJson .Values.podAnnotations }}
    spec:
      {{- include "fleetprof.pod" . | nindent 6 }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "fleetprof.hubSelector" . | nindent 14 }}
      containers:
        - name: hub
          args:
            - serve
            {{- include "fleetprof.targetsAndLogdir" . | trim | nindent 12 }}
            {{- include "fleetprof.words" (concat $words $hub.args) | trim | nindent 12 }}
          {{- include "fleetprof.container" . | nindent 10 }}
          ports:
            - {name: web, containerPort: 9020}
          # It lists the logdir before it listens.
          startupProbe:
            httpGet: {path: /healthz, port: web, scheme: {{ $scheme }}}
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 150
          readinessProbe:
            httpGet: {path: /healthz, port: web, scheme: {{ $scheme }}}
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: web, scheme: {{ $scheme }}}
            timeoutSeconds: 10
            failureThreshold: 6
          resources: {{ toJson $hub.resources }}
          volumeMounts: {{- include "fleetprof.mounts" (dict "root" . "secrets" $secrets) | nindent 12 }}
      volumes: {{- include "fleetprof.volumes" (dict "root" . "secrets" $secrets) | nindent 8 }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "fleetprof.metadata" . | nindent 2 }}
  annotations: {{ toJson $hub.service.annotations }}
spec:
  type: {{ $hub.service.type }}
  # A capture's progress is known only to the hub that runs it.
  sessionAffinity: ClientIP
  selector: {{- include "fleetprof.hubSelector" . | nindent 4 }}
  ports:
    - {name: web, port: {{ $hub.service.port }}, targetPort: web, appProtocol: {{ lower $scheme }}}
{{- if gt (int $hub.replicas) 1 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "fleetprof.metadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {{- include "fleetprof.hubSelector" . | nindent 6 }}
{{- end }}
{{- end }}
