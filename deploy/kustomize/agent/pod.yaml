# What a pod gains. The kind and the name are those of whatever kustomization.yaml selects.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: any
spec:
  template:
    metadata:
      labels:
        fleetprof/agent: "true"
    spec:
      initContainers:
        - name: fleetprof
          image: localhost/fleetprof:0.1.0
          command: [cp, -R, /opt/fleetprof/., /fleetprof]
          securityContext:
            runAsNonRoot: true
            runAsUser: 65532
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          # Equal, so that a pod of the class Guaranteed stays in it.
          resources:
            requests: {cpu: 500m, memory: 256Mi}
            limits: {cpu: 500m, memory: 256Mi}
          volumeMounts:
            - {name: fleetprof, mountPath: /fleetprof}
      containers:
        - name: profiled
          env:
            - {name: FLEETPROF_LISTEN, value: "0.0.0.0:9012"}
            - {name: FLEETPROF_TLS_CERT, value: /run/fleetprof-tls/tls.crt}
            - {name: FLEETPROF_TLS_KEY, value: /run/fleetprof-tls/tls.key}
            - {name: FLEETPROF_TLS_CA, value: /run/fleetprof-tls/ca.crt}
            - {name: FLEETPROF_TLS_CLIENTS, value: fleetprof-client}
            - {name: FLEETPROF_RUNTIME_DIR, value: /run/fleetprof}
          volumeMounts:
            - {name: fleetprof, mountPath: /fleetprof, readOnly: true}
            - {name: fleetprof-runtime, mountPath: /run/fleetprof}
            - {name: fleetprof-tls, mountPath: /run/fleetprof-tls, readOnly: true}
      volumes:
        - name: fleetprof
          emptyDir: {}
        # It outlives the container, and so does a flight recorder's ring in it. What it holds counts as the pod's memory.
        - name: fleetprof-runtime
          emptyDir: {medium: Memory, sizeLimit: 1Gi}
        # Without the secret the application runs all the same, and the port refuses everybody.
        - name: fleetprof-tls
          secret: {secretName: fleetprof-agent, optional: true}
