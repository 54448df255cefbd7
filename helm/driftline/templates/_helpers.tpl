{{/* Short enough to take a suffix. */}}
{{- define "driftline.name" -}}
{{- $name := contains .Chart.Name .Release.Name | ternary .Release.Name (printf "%s-%s" .Release.Name .Chart.Name) -}}
{{- $name | replace "." "-" | trunc 53 | trimSuffix "-" -}}
{{- end -}}

{{/* These two take (list ROOT COMPONENT). */}}
{{- define "driftline.selector" -}}
app.kubernetes.io/name: {{ (first .).Chart.Name }}
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end -}}

{{- define "driftline.labels" -}}
{{ include "driftline.selector" . }}
app.kubernetes.io/version: {{ (first .).Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ (first .).Release.Service }}
{{- end -}}

{{/* The user's text comes first, so that errors give its own line numbers. */}}
{{- define "driftline.config" -}}
{{- if regexMatch `(?m)^\s*\[\s*(server|store)\s*\]` .Values.config -}}
{{- fail "config has a [server] or [store] table, which the chart writes. Remove it: the store's URL is STORE_URL in existingSecret, and its other settings go under the value `store`" -}}
{{- end -}}
{{ .Values.config }}

[server]
listen = "0.0.0.0:7410"
drain_delay = "{{ int .Values.drainSeconds }}s"
{{- with .Values.allowedOrigins }}
allowed_origins = {{ toJson . }}
{{- end }}

[store]
url = "${STORE_URL}"
# Only the job migrates. So a replica with a store of its own, such as a SQLite file, finds no schema and stops.
migrate = false
{{- range $key, $value := .Values.store }}
{{ $key }} = {{ toJson $value }}
{{- end }}
{{ end -}}

{{/* Not empty if the pods need a cache for a model. An emptyDir holds up `kubectl drain`, so others have none. */}}
{{- define "driftline.cachesModel" -}}
{{- if regexMatch `(?m)^\s*\[?\s*"?embeddings\b` .Values.config }}yes{{ end -}}
{{- end -}}

{{/* Takes a weight. Hooks run before the release's other resources exist, so the job brings its own. */}}
{{- define "driftline.hook" -}}
helm.sh/hook: pre-install,pre-upgrade
helm.sh/hook-weight: {{ quote . }}
helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
{{- end -}}
