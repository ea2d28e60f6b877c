# docs/deploy.md says how to make the image and the secrets. The chart makes no secret, so Helm's history holds none.

image:
  repository: localhost/fleetprof
  tag: "" # The chart's version by default.
  pullPolicy: IfNotPresent
  pullSecrets: []

# The pods that may be captured. An empty namespace is the release's, and "*" is all of them, which takes a ClusterRole.
# The selector is that of `kubectl get pods -l`. deploy/kustomize/agent gives pods this label.
targets:
  - namespace: ""
    selector: fleetprof/agent=true

# How the hub and the Job get into agents.
agents:
  tls: true # false is for agents with FLEETPROF_INSECURE=1, as in a service mesh.
  secret: fleetprof-client # Holds ca.crt, and tls.crt and tls.key if clientCertificate is set.
  clientCertificate: true
  serverName: fleetprof-agent
  tokenSecret: "" # Holds token, for agents that ask for one.
  ports: [9012] # For the NetworkPolicy.

# Where the runs are: in S3 if its url is set, and else in a volume.
storage:
  volume:
    existingClaim: "" # Else the chart makes one, which outlives the release.
    accessMode: ReadWriteOnce # Several hubs, or the Job, need ReadWriteMany. State it for an existing claim too.
    size: 100Gi
    storageClass: ""
  s3:
    url: "" # s3://BUCKET/PREFIX
    endpoint: "" # Only for a server other than AWS.
    region: ""
    secret: "" # Holds AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY. Or give the service account a role.
    caSecret: "" # Holds ca.crt, for a server with a private authority.

hub:
  enabled: true
  replicas: 1
  listen: 0.0.0.0 # "[::]" in an IPv6 cluster.
  url: "" # Where browsers find it, unless that is the Service's name or a port forward.
  httpsSecret: fleetprof-https # Holds tls.crt and tls.key. Leave it empty if a proxy at an https:// url has the TLS.
  usersSecret: fleetprof-users # Holds users.txt: lines of "viewer NAME TOKEN" or "operator NAME TOKEN".
  proxy: # Logins by an authenticating proxy.
    header: ""
    from: [] # The networks from which that header is believed. Let only the proxy in, with networkPolicy.from.
    operators: []
  keepAge: "" # Retention, such as 14d and 80GiB.
  keepSize: ""
  cacheSize: 10GiB # Of indexes, on the node's disk.
  args: [] # Further options and targets of `fleetprof serve`, such as [--every, 1h].
  service:
    type: ClusterIP
    port: 9020
    annotations: {}
  # Indexing takes about 80 bytes for each event of the traces that are being read.
  resources:
    requests: {cpu: 250m, memory: 512Mi, ephemeral-storage: 1Gi}
    limits: {cpu: "4", memory: 4Gi}

# One capture, split among the pods of an indexed Job. There is none until it has a run.
capture:
  run: "" # The run's name.
  shards: 4
  duration: 2s
  startDelay: 60 # Seconds from rendering the chart until the window. Every shard must be running by then.
  startAt: "" # Or the instant itself, such as 2026-03-14T09:26:53Z.
  args: [] # Further options of `fleetprof capture`, such as [--summary-only].
  resources:
    requests: {cpu: 500m, memory: 256Mi}
    limits: {cpu: "2", memory: 2Gi}

serviceAccount:
  annotations: {} # Such as eks.amazonaws.com/role-arn.
rbac:
  create: true

networkPolicy:
  enabled: true
  from: # Who may reach the hub: by default, pods of its namespace. Add your ingress controller and Prometheus.
    - podSelector: {}
  apiServer: # After the Service's address has been translated. With no cidrs, any address is allowed on these ports.
    ports: [443, 6443]
    cidrs: []
  egress: [] # Further rules, as for agents with hostNetwork.

serviceMonitor:
  enabled: false
  tokenSecret: fleetprof-metrics # Holds token: that of a viewer in users.txt.
  interval: 30s
  labels: {}
  tlsConfig: {} # By default it trusts ca.crt of hub.httpsSecret, for the name SERVICE.NAMESPACE.svc.

# For every pod. On OpenShift, set the three ids to null.
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}
podLabels: {}
podAnnotations: {}
env: []
nodeSelector: {}
tolerations: []
affinity: {}
