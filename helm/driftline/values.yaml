image:
  # No image is published: build deploy/Dockerfile, push it, and name it here.
  repository: localhost/driftline
  # The default is the chart's appVersion.
  tag: ""
  # Names of Secrets with registry credentials.
  pullSecrets: []

# A Secret that you make. Its keys become environment variables, for ${NAME} in `config`.
# It must have STORE_URL, the postgres:// URL of the store that all replicas share. Every other secret goes here
# too, such as a connect_url with a password, Kafka's OAuth client secret, or the token of [embeddings] or [extraction].
existingSecret: driftline

# Names of Secrets with files, such as certificates. Each is mounted at /secrets/NAME.
mountedSecrets: []

# More variables, such as OTEL_EXPORTER_OTLP_ENDPOINT, SSL_CERT_FILE, HF_ENDPOINT or DRIFTLINE_LOG.
env: {}

# The text of driftline.toml, without [server] and [store], which the chart writes. Use --set-file config=FILE.
config: ""

# Web origins, such as https://app.example.com, whose pages may call /mcp. This is server.allowed_origins.
allowedOrigins: []

# With [embeddings] in `config`, each pod has an empty volume of this size, into which it fetches a model from the hub.
# To fetch nothing, mount the model with pods.volumes and give its folder as embeddings.model.
modelCacheSize: 1Gi

# Settings of [store], other than url and migrate.
store:
  # For each pod. The store must allow the sum, with one more pod of each role during a rollout.
  max_connections: 10

# How long a stopping pod goes on serving while load balancers take it out. The grace period follows from it.
drainSeconds: 5

api:
  # With autoscaling, this is the least.
  replicas: 2
  autoscaling:
    enabled: true
    # Reader limits apply to each replica, so this also bounds the load on a source.
    maxReplicas: 4
    # Of the CPU request.
    cpuPercent: 70
  resources:
    requests: { cpu: 500m, memory: 512Mi }
    # Room for the cache, and for limits.buffered_bytes of bodies once they are parsed.
    limits: { memory: 2Gi }

ingest:
  # A source's commits are serial, so more replicas mainly give failover.
  replicas: 2
  resources:
    requests: { cpu: 250m, memory: 512Mi }
    limits: { memory: 2Gi }

# For all pods.
pods:
  annotations: {}
  nodeSelector: {}
  tolerations: []
  # An existing account. Its token is never mounted.
  serviceAccountName: default
  # Each role is spread over these node labels, as far as the cluster allows.
  spreadOver: [topology.kubernetes.io/zone, kubernetes.io/hostname]
  # More volumes, and where Driftline sees them: a model's folder, or the one that holds kafka.token_file.
  volumes: []
  volumeMounts: []
  # Containers that start before each replica and run beside it, such as one that renews kafka.token_file.
  # They need Kubernetes 1.29. The migration has none.
  sidecars: []

ingress:
  enabled: false
  className: ""
  host: ""
  # A Secret with the host's certificate. Without one, keys travel in the clear unless TLS ends further out.
  tlsSecret: ""
  annotations: {}
  # Where the controller's pods run, for the network policy to admit them.
  controllerNamespace: ""

networkPolicy:
  enabled: true
  # NetworkPolicy peers that may call the API. The default is every pod in this namespace.
  clients:
    - podSelector: {}
  # Peers that may scrape both roles. Metrics share the API's port.
  scrapers:
    - namespaceSelector:
        matchLabels: { kubernetes.io/metadata.name: monitoring }
  # If there are any egress rules, only they and DNS are allowed. Cover the store, Kafka and the sources, and whichever
  # of these you use: connect_url, the schema registry, Kafka's OAuth token endpoint, what a sidecar calls, the URLs of
  # [embeddings] and [extraction], a collector, and the model's hub. The hub redirects to other hosts, so it takes
  # `- ports: [{ port: 443 }]`, or a mirror in env.HF_ENDPOINT.
  egress: []

monitoring:
  # Each of these two is left out where the cluster lacks its CRD.
  serviceMonitor: true
  alerts: true
  # Labels by which your Prometheus selects them, such as `release: kube-prometheus-stack`.
  labels: {}
  # ConfigMaps labelled grafana_dashboard=1, for Grafana's sidecar.
  dashboards: true
