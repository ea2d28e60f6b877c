apiVersion: v2
name: fleetprof
description: The fleetprof hub, and a Job that captures a large fleet in shards
version: 0.1.0
appVersion: 0.1.0
# For the Job's backoffLimitPerIndex.
kubeVersion: ">=1.29.0-0"
