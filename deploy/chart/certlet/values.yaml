# auto: do cert-manager's job while cert-manager is absent. standalone: always do it.
# plugin: only be an issuer for cert-manager, with no right to approve requests.
mode: auto

# Serve only these namespaces and the release's own, with Roles in place of
# cluster-wide access to Secrets. They must exist. Empty means all.
namespaces: []

# The signers whose CertificateRequests certlet approves, outside plugin mode.
approveSigners:
  - issuers.cert-manager.io/*
  - clusterissuers.cert-manager.io/*
  - certletissuers.certlet.dev/*
  - certletclusterissuers.certlet.dev/*

# The account that cert-manager approves requests with, outside standalone mode.
certManagerServiceAccount:
  namespace: cert-manager
  name: cert-manager

# The caBundle guard needs a cluster that serves MutatingAdmissionPolicy.
guard:
  # true, false, or auto: where the cluster serves it in v1, as from Kubernetes 1.36.
  enabled: auto
  # v1 or v1beta1, for when Helm cannot ask the cluster. If empty, the Kubernetes version decides.
  apiVersion: ""

# Roll the workloads that have certlet.dev/restart when their TLS material changes. This lets
# certlet patch Deployments, StatefulSets and DaemonSets, under a policy that allows one annotation.
restarts:
  enabled: false
  # How many rollouts may run at once.
  concurrent: 5

# The rights to sign pod certificates and to publish ClusterTrustBundles.
podCertificates:
  # true, false, or auto: where the cluster serves them in v1, as from Kubernetes 1.37.
  enabled: auto

# Make cert-manager's CRDs part of the release, so that one sync can hold certlet and
# Certificates. Otherwise the controller applies them as it starts.
certManagerCRDs:
  enabled: false

# No image is published: build one with `make image`, and load or push it.
image:
  repository: certlet
  # The chart's appVersion if empty.
  tag: ""
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# Further flags of `certlet run`, and variables of its container.
extraArgs: []
extraEnv: []

# One replica works and the others stand by.
replicas: 1
# Made only for more than one replica: a budget for a single pod protects nothing.
podDisruptionBudget:
  enabled: true
  maxUnavailable: 1

# No limits: memory follows the number of certificates, and a killed certlet renews none.
resources:
  requests:
    cpu: 10m
    memory: 80Mi

priorityClassName: ""
nodeSelector:
  kubernetes.io/os: linux
tolerations: []
affinity: {}
# If empty, several replicas prefer different nodes.
topologySpreadConstraints: []
podLabels: {}
podAnnotations: {}
# Each field replaces that of a pod and a container that meet the restricted Pod Security Standard.
podSecurityContext: {}
securityContext: {}

# Labels for every object of the release, and for the pods.
commonLabels: {}
# Further objects of the release. A string is a template, and anything else stays as it is.
extraObjects: []

serviceAccount:
  annotations: {}

networkPolicy:
  enabled: false
  # The peers that may read the metrics. Empty means nobody.
  metricsFrom:
    - namespaceSelector: {}
  # The API server has no selector, so these name ports only: its usual two, and DNS.
  egress:
    - ports:
        - {port: 443, protocol: TCP}
        - {port: 6443, protocol: TCP}
        - {port: 53, protocol: TCP}
        - {port: 53, protocol: UDP}

# These two need the Prometheus Operator's CRDs.
serviceMonitor:
  enabled: false
  labels: {}
  interval: 60s
prometheusRule:
  enabled: false
  labels: {}
  # Where you serve docs/guides/runbooks.md. Each alert's runbook_url is a heading there.
  runbookURL: ""
  # The names of alerts to leave out.
  disabled: []

# A ConfigMap with a dashboard, for the sidecar of Grafana's chart to load.
grafanaDashboard:
  enabled: false
  # A namespace that the sidecar searches. The release's if empty.
  namespace: ""
  # The sidecar finds the ConfigMap by a label.
  labels:
    grafana_dashboard: "1"
  annotations: {}
