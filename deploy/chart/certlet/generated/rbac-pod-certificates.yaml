apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: certlet-pod-certificates-cluster
rules:
- apiGroups:
  - certificates.k8s.io
  resourceNames:
  - certletclusterissuers.certlet.dev/*
  - certletissuers.certlet.dev/*
  resources:
  - signers
  verbs:
  - sign
- apiGroups:
  - certificates.k8s.io
  resourceNames:
  - certletclusterissuers.certlet.dev/*
  resources:
  - signers
  verbs:
  - attest
- apiGroups:
  - certificates.k8s.io
  resources:
  - clustertrustbundles
  verbs:
  - get
  - list
  - watch
  - create
  - update
  - patch
  - delete
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: certlet-pod-certificates-namespaced
rules:
- apiGroups:
  - certificates.k8s.io
  resources:
  - podcertificaterequests
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - certificates.k8s.io
  resources:
  - podcertificaterequests/status
  verbs:
  - update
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
