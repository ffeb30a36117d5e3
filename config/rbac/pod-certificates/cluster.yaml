# What signing pod certificates adds on cluster-scoped objects, from Kubernetes 1.37.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: certlet-pod-certificates-cluster
rules:
  - apiGroups: [certificates.k8s.io]
    resources: [signers]
    resourceNames:
      - certletclusterissuers.certlet.dev/*
      - certletissuers.certlet.dev/*
    verbs: [sign]
  # To write the bundle that goes with a signer. Only cluster issuers have one.
  - apiGroups: [certificates.k8s.io]
    resources: [signers]
    resourceNames:
      - certletclusterissuers.certlet.dev/*
    verbs: [attest]
  - apiGroups: [certificates.k8s.io]
    resources: [clustertrustbundles]
    verbs: [get, list, watch, create, update, patch, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: certlet-pod-certificates-cluster
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: certlet-pod-certificates-cluster
subjects:
  - kind: ServiceAccount
    name: certlet
    namespace: certlet
