{{/* The rules that span several values. The schema's own words for those would not say what to do. */}}
{{- define "fleetprof.checks" -}}
{{- $hub := .Values.hub -}}
{{- $agents := .Values.agents -}}
{{- $shared := or .Values.storage.s3.url (eq .Values.storage.volume.accessMode "ReadWriteMany") -}}
{{- $share := "needs storage that several nodes can write: set storage.s3.url, or storage.volume.accessMode=ReadWriteMany" -}}
{{- if $hub.enabled -}}
  {{- if and (gt (int $hub.replicas) 1) (not $shared) -}}
    {{- fail (print "hub.replicas above 1 " $share) -}}
  {{- end -}}
  {{- if not (or $hub.usersSecret $hub.proxy.header) -}}
    {{- fail "the hub needs a login: set hub.usersSecret or hub.proxy.header" -}}
  {{- end -}}
  {{- if not (or $hub.httpsSecret $hub.url) -}}
    {{- fail "the hub needs TLS: set hub.httpsSecret, or hub.url to the https:// address of a proxy that has it" -}}
  {{- end -}}
  {{- if and (or $hub.proxy.from $hub.proxy.operators) (not $hub.proxy.header) -}}
    {{- fail "hub.proxy.from and hub.proxy.operators need hub.proxy.header" -}}
  {{- end -}}
  {{- if and $hub.proxy.header (not $hub.proxy.from) -}}
    {{- fail "hub.proxy.header needs hub.proxy.from: the networks from which the proxy calls" -}}
  {{- end -}}
  {{- if and $hub.proxy.header .Values.networkPolicy.enabled (has (dict "podSelector" (dict)) .Values.networkPolicy.from) -}}
    {{- fail "with hub.proxy.header, any pod that reaches the hub could name itself: set networkPolicy.from to the proxy's pods" -}}
  {{- end -}}
  {{- if and .Values.serviceMonitor.enabled (not $hub.usersSecret) -}}
    {{- fail "serviceMonitor logs in with a viewer's token, so it needs hub.usersSecret" -}}
  {{- end -}}
{{- end -}}
{{- if .Values.capture.run -}}
  {{- if not $shared -}}
    {{- fail (print "capture.run " $share) -}}
  {{- end -}}
  {{- if not .Values.targets -}}
    {{- fail "capture.run needs targets" -}}
  {{- end -}}
{{- end -}}
{{- if and .Values.targets $agents.tls (not (and $agents.secret $agents.serverName)) -}}
  {{- fail "agents.tls needs agents.secret and agents.serverName. For agents with no TLS, set agents.tls=false" -}}
{{- end -}}
{{- if and (not .Values.storage.s3.url) (or .Values.storage.s3.endpoint .Values.storage.s3.secret) -}}
  {{- fail "storage.s3 needs its url, such as s3://BUCKET/PREFIX" -}}
{{- end -}}
{{- end -}}
