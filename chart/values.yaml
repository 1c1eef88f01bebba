# Built from the Dockerfile. Required.
image: ''
replicas: 2
# A new deployment gets 4 unless this is set. For one that exists, it must be what that has.
partitions: null

# Environment variables: see docs/configuration.md.
settings:
  OUTBOUND_HTTP_HOST: 0.0.0.0
  OUTBOUND_HTTP_PORT: 7400
  OUTBOUND_BRIDGE_HOST: 0.0.0.0
  OUTBOUND_BRIDGE_PORT: 7401

# A Secret of yours, whose keys are the names of settings. It needs an API token at least.
secret:
  name: book-outbound
  keys: [OUTBOUND_API_TOKEN]
  path: /run/secrets/outbound

resources:
  requests: { cpu: 500m, memory: 512Mi }
  limits: { memory: 1Gi }
