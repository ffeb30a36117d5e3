# What --restarts adds in each namespace that the controller serves.
# `certlet install --namespaces` turns this into one Role per namespace.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: certlet-restarts-namespaced
rules:
  # RBAC cannot limit a patch to one field. The policy in config/policy/restarts does.
  - apiGroups: [apps]
    resources: [deployments, statefulsets, daemonsets]
    verbs: [get, list, watch, patch]
  # To see whether a workload's pods are older than a change.
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list]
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
