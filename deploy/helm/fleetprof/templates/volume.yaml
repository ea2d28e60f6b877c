{{- $volume := .Values.storage.volume }}
{{- if not (or .Values.storage.s3.url $volume.existingClaim) }}
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  {{- include "fleetprof.metadata" . | nindent 2 }}
  annotations: {helm.sh/resource-policy: keep}
spec:
  accessModes: [{{ $volume.accessMode }}]
  resources:
    requests: {storage: {{ $volume.size }}}
  {{- with $volume.storageClass }}
  storageClassName: {{ quote . }}
  {{- end }}
{{- end }}
