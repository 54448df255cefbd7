{{/* What every pod's spec has. Takes (list ROOT CONFIG_MAP_NAME). */}}
{{- define "driftline.pod" -}}
{{- $values := (first .).Values -}}
serviceAccountName: {{ quote $values.pods.serviceAccountName }}
automountServiceAccountToken: false
enableServiceLinks: false
securityContext:
  # The image names the user, so that a platform may assign another.
  runAsNonRoot: true
  seccompProfile: { type: RuntimeDefault }
{{- with $values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
{{- with $values.pods.nodeSelector }}
nodeSelector: {{ toJson . }}
{{- end }}
{{- with $values.pods.tolerations }}
tolerations: {{ toJson . }}
{{- end }}
volumes:
  - name: config
    configMap:
      name: {{ last . }}
  {{- range $index, $name := $values.mountedSecrets }}
  - name: secret-{{ $index }}
    secret:
      secretName: {{ quote $name }}
  {{- end }}
  {{- if include "driftline.cachesModel" (first .) }}
  - name: model-cache
    emptyDir:
      {{- /* An upgrade with --reuse-values brings no new defaults. */}}
      sizeLimit: {{ $values.modelCacheSize | default "1Gi" | quote }}
  {{- end }}
  {{- range $values.pods.volumes }}
  - {{ toJson . }}
  {{- end }}
{{- end -}}

{{/* What every container has. */}}
{{- define "driftline.container" -}}
name: driftline
image: {{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
command: [driftline]
envFrom:
  - secretRef:
      name: {{ quote .Values.existingSecret }}
env:
  - name: DRIFTLINE_CONFIG
    value: /etc/driftline/driftline.toml
  {{- if not (hasKey .Values.env "XDG_CACHE_HOME") }}
  - name: XDG_CACHE_HOME
    value: /var/cache
  {{- end }}
  {{- range $name, $value := .Values.env }}
  {{- if has $name (list "DRIFTLINE_CONFIG" "STORE_URL") }}
  {{- fail (printf "env cannot set %s: the configuration is the value `config`, and STORE_URL is in existingSecret" $name) }}
  {{- end }}
  {{- /* Kubernetes would expand $(NAME), and reads $$ as $. */}}
  - name: {{ toJson $name }}
    value: {{ $value | replace "$" "$$" | toJson }}
  {{- end }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: { drop: [ALL] }
volumeMounts:
  - { name: config, mountPath: /etc/driftline, readOnly: true }
  {{- range $index, $name := .Values.mountedSecrets }}
  - { name: secret-{{ $index }}, mountPath: /secrets/{{ $name }}, readOnly: true }
  {{- end }}
  {{- if include "driftline.cachesModel" . }}
  - name: model-cache
    mountPath: {{ printf "%s/driftline" (.Values.env.XDG_CACHE_HOME | default "/var/cache") | quote }}
  {{- end }}
  {{- range .Values.pods.volumeMounts }}
  - {{ toJson . }}
  {{- end }}
{{- end -}}
