{{- $ingress := .Values.ingress }}
{{- if $ingress.enabled }}
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: {{ include "driftline.name" . }}
  labels:
    {{- include "driftline.labels" (list . "api") | nindent 4 }}
  annotations: {{ toJson $ingress.annotations }}
spec:
  {{- with $ingress.className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  {{- with $ingress.tlsSecret }}
  tls:
    - secretName: {{ quote . }}
      hosts: [{{ quote $ingress.host }}]
  {{- end }}
  rules:
    - host: {{ required "an ingress needs ingress.host" $ingress.host | quote }}
      http:
        paths:
          {{- /* Not /metrics, which takes no key and names every tenant's sources. Some controllers refuse a dot in an Exact path. */}}
          {{- range $path, $type := dict "/" "Exact" "/console" "Prefix" "/mcp" "Exact" "/mem0" "Prefix" "/v1" "Prefix" "/openapi.json" "ImplementationSpecific" }}
          - path: {{ $path }}
            pathType: {{ $type }}
            backend:
              service:
                name: {{ include "driftline.name" $ }}
                port: { name: http }
          {{- end }}
{{- end }}
