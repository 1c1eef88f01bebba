{{- define "outbound.selector" -}}
app.kubernetes.io/name: book-outbound
app.kubernetes.io/instance: {{ .Release.Name }}
app.kubernetes.io/component: worker
{{- end }}

{{- define "outbound.pod" -}}
enableServiceLinks: false
automountServiceAccountToken: false
securityContext: { runAsNonRoot: true, runAsUser: 1000, seccompProfile: { type: RuntimeDefault } }
volumes:
  - { name: secrets, secret: { secretName: {{ .Values.secret.name | quote }} } }
  - { name: tmp, emptyDir: {} }
{{- end }}

{{- define "outbound.container" -}}
image: {{ required "Set image to your build of the Dockerfile." .Values.image | quote }}
command: [outbound]
env:
  {{- range $name, $value := .Values.settings }}
  - { name: {{ $name }}, value: {{ kindIs "string" $value | ternary $value (toJson $value) | quote }} }
  {{- end }}
  {{- range .Values.secret.keys }}
  - { name: {{ trimSuffix "_FILE" . }}_FILE, value: {{ printf "%s/%s" $.Values.secret.path . | quote }} }
  {{- end }}
resources: {{ toJson .Values.resources }}
securityContext: { readOnlyRootFilesystem: true, allowPrivilegeEscalation: false, capabilities: { drop: [ALL] } }
volumeMounts:
  - { name: secrets, mountPath: {{ .Values.secret.path | quote }}, readOnly: true }
  - { name: tmp, mountPath: /tmp }
{{- end }}
