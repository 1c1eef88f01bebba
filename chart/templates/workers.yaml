{{- $format := .Chart.Annotations.format -}}
# With a new format this is another Deployment, so Helm deletes the old workers. The new ones exit until setup is done.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}-format-{{ $format }}
spec:
  replicas: {{ .Values.replicas }}
  strategy: { rollingUpdate: { maxSurge: 1, maxUnavailable: 0 } }
  selector:
    matchLabels:
      {{- include "outbound.selector" . | nindent 6 }}
      format: {{ $format | quote }}
  template:
    metadata:
      labels:
        {{- include "outbound.selector" . | nindent 8 }}
        format: {{ $format | quote }}
    spec:
      {{- include "outbound.pod" . | nindent 6 }}
      terminationGracePeriodSeconds: 30
      containers:
        - name: worker
          {{- include "outbound.container" . | nindent 10 }}
          args: [run]
          ports:
            - { name: http, containerPort: {{ .Values.settings.OUTBOUND_HTTP_PORT }} }
            - { name: bridge, containerPort: {{ .Values.settings.OUTBOUND_BRIDGE_PORT }} }
          # A processor that waits for a person stops in every pod, and the API and the console must stay.
          startupProbe: { httpGet: { path: '/healthz?ignore=stopped', port: http }, periodSeconds: 2, failureThreshold: 60 }
          livenessProbe: { httpGet: { path: '/healthz?ignore=stopped', port: http }, timeoutSeconds: 5, failureThreshold: 6 }
          readinessProbe: { httpGet: { path: '/readyz?ignore=stopped', port: http }, timeoutSeconds: 5, periodSeconds: 5 }
---
apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}
spec:
  selector:
    {{- include "outbound.selector" . | nindent 4 }}
  ports:
    - { name: http, port: 7400, targetPort: http }
    - { name: bridge, port: 7401, targetPort: bridge }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ .Release.Name }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      {{- include "outbound.selector" . | nindent 6 }}
