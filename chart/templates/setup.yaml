# It refuses to migrate beside a live worker, and is tried again until the old ones have gone.
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ .Release.Name }}-setup-{{ .Release.Revision }}
spec:
  backoffLimit: 10
  template:
    spec:
      {{- include "outbound.pod" . | nindent 6 }}
      restartPolicy: Never
      containers:
        - name: setup
          {{- include "outbound.container" . | nindent 10 }}
          args: [setup{{ with .Values.partitions }}, --partitions, {{ quote . }}{{ end }}]
