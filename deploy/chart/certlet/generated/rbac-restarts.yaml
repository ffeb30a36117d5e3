apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: certlet-restarts-namespaced
rules:
- apiGroups:
  - apps
  resources:
  - deployments
  - statefulsets
  - daemonsets
  verbs:
  - get
  - list
  - watch
  - patch
- apiGroups:
  - ""
  resources:
  - pods
  verbs:
  - get
  - list
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: certlet-restarts-namespaced
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: certlet-restarts-namespaced
subjects:
- kind: ServiceAccount
  name: certlet
  namespace: certlet
