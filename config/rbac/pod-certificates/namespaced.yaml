# What signing pod certificates adds in each namespace that the controller serves.
# `certlet install --namespaces` turns this into one Role per namespace.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: certlet-pod-certificates-namespaced
rules:
  - apiGroups: [certificates.k8s.io]
    resources: [podcertificaterequests]
    verbs: [get, list, watch]
  - apiGroups: [certificates.k8s.io]
    resources: [podcertificaterequests/status]
    verbs: [update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: certlet-pod-certificates-namespaced
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: certlet-pod-certificates-namespaced
subjects:
  - kind: ServiceAccount
    name: certlet
    namespace: certlet
