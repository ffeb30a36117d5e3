# What doing cert-manager's job adds on cluster-scoped objects. A plugin install has none of it.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: certlet-standalone-cluster
rules:
  - apiGroups: [cert-manager.io]
    resources: [clusterissuers]
    verbs: [get, list, watch]
  - apiGroups: [cert-manager.io]
    resources: [clusterissuers/status]
    verbs: [update]
  # A Gateway can admit ListenerSets by the labels of their namespaces.
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get, list, watch]
  # The default of --approve-signers.
  - apiGroups: [cert-manager.io]
    resources: [signers]
    resourceNames:
      - issuers.cert-manager.io/*
      - clusterissuers.cert-manager.io/*
      - certletissuers.certlet.dev/*
      - certletclusterissuers.certlet.dev/*
    verbs: [approve]
  # A server-side apply names its object, so here `create` can be limited by name. The policy
  # certlet-targets takes this rule as leave to upgrade them too, so the installer and the chart
  # drop it where the controller does not apply them.
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames:
      - certificaterequests.cert-manager.io
      - certificates.cert-manager.io
      - clusterissuers.cert-manager.io
      - issuers.cert-manager.io
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: certlet-standalone-cluster
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: certlet-standalone-cluster
subjects:
  - kind: ServiceAccount
    name: certlet
    namespace: certlet
