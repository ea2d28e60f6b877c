# Adds the agent to the first container of each Deployment, StatefulSet, DaemonSet or Job that has the label
# fleetprof/agent: "true". The container's image and command stay as they are. See docs/deploy.md.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component

resources:
  - preload.yaml

# A merge finds a container by its name, which is not known here. So the container has one of ours meanwhile.
patches:
  - target:
      kind: Deployment|StatefulSet|DaemonSet|Job
      labelSelector: fleetprof/agent=true
    patch: |
      - {op: move, from: /spec/template/spec/containers/0/name, path: /metadata/labels/fleetprof-container}
      - {op: add, path: /spec/template/spec/containers/0/name, value: profiled}
  - target:
      labelSelector: fleetprof-container
    path: pod.yaml
  - target:
      labelSelector: fleetprof-container
    patch: |
      - {op: move, from: /metadata/labels/fleetprof-container, path: /spec/template/spec/containers/0/name}

# An index past the end appends, so the manifest's own LD_PRELOAD stays, and stays first.
replacements:
  - source: {kind: ConfigMap, name: fleetprof-preload, fieldPath: data.library}
    targets:
      - &append
        select: {kind: Deployment, labelSelector: fleetprof/agent=true}
        fieldPaths: ["spec.template.spec.containers.0.env.[name=LD_PRELOAD].value"]
        options: {create: true, delimiter: ":", index: 1000}
      - {<<: *append, select: {kind: StatefulSet, labelSelector: fleetprof/agent=true}}
      - {<<: *append, select: {kind: DaemonSet, labelSelector: fleetprof/agent=true}}
      - {<<: *append, select: {kind: Job, labelSelector: fleetprof/agent=true}}
