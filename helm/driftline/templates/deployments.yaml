{{- $name := include "driftline.name" . }}
{{- /* The file is read only at start, so a change to it has to replace the pods. */}}
{{- $checksum := dict "checksum/config" (include "driftline.config" . | sha256sum) }}
{{- $defaults := dict }}
{{- if include "driftline.cachesModel" . }}
{{- $_ := set $defaults "cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes" "model-cache" }}
{{- end }}
{{- range $role := list "api" "ingest" }}
{{- $own := get $.Values $role }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}-{{ $role }}
  labels:
    {{- include "driftline.labels" (list $ $role) | nindent 4 }}
spec:
  {{- if not (dig "autoscaling" "enabled" false $own) }}
  replicas: {{ int $own.replicas }}
  {{- end }}
  strategy:
    rollingUpdate: { maxSurge: 1, maxUnavailable: 0 }
  selector:
    matchLabels:
      {{- include "driftline.selector" (list $ $role) | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "driftline.labels" (list $ $role) | nindent 8 }}
        driftline/scrape: "true"
      annotations:
        {{- merge (dict) $checksum $.Values.pods.annotations $defaults | toYaml | nindent 8 }}
    spec:
      # After the drain, open requests get 10 s and background work 10 s. The other 5 s are spare.
      terminationGracePeriodSeconds: {{ add $.Values.drainSeconds 25 }}
      {{- include "driftline.pod" (list $ $name) | nindent 6 }}
      {{- with $.Values.pods.spreadOver }}
      topologySpreadConstraints:
        {{- range . }}
        - topologyKey: {{ quote . }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "driftline.selector" (list $ $role) | nindent 14 }}
        {{- end }}
      {{- end }}
      {{- with $.Values.pods.sidecars }}
      initContainers:
        {{- range . }}
        - {{ merge (dict "restartPolicy" "Always") . | toJson }}
        {{- end }}
      {{- end }}
      containers:
        - args: [serve, --role, {{ $role }}]
          {{- include "driftline.container" $ | nindent 10 }}
          resources: {{ toJson $own.resources }}
          ports:
            - { name: http, containerPort: 7410 }
          startupProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            timeoutSeconds: 5
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            periodSeconds: 5
            timeoutSeconds: 4
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ $name }}-{{ $role }}
  labels:
    {{- include "driftline.labels" (list $ $role) | nindent 4 }}
spec:
  maxUnavailable: 1
  # With the store down no pod is ready, and that should not hold up the draining of a node.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "driftline.selector" (list $ $role) | nindent 6 }}
{{- end }}
