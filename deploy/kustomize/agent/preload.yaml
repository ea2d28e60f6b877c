# Only a source for kustomization.yaml's replacement. It never reaches the cluster.
apiVersion: v1
kind: ConfigMap
metadata:
  name: fleetprof-preload
  annotations:
    config.kubernetes.io/local-config: "true"
data:
  library: /fleetprof/lib/libfleetprof.so
