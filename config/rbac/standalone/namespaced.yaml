# What doing cert-manager's job adds in each namespace that the controller serves.
# `certlet install --namespaces` turns this into one Role per namespace.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: certlet-standalone-namespaced
rules:
  - apiGroups: [cert-manager.io]
    resources: [issuers]
    verbs: [get, list, watch]
  - apiGroups: [cert-manager.io]
    resources: [issuers/status]
    verbs: [update]
  # To ask other issuers for certificates, and to prune old requests.
  - apiGroups: [cert-manager.io]
    resources: [certificaterequests]
    verbs: [create, delete]
  # OwnerReferencesPermissionEnforcement asks for `finalizers` before a request may block its owner's deletion.
  - apiGroups: [cert-manager.io]
    resources: [certificates/finalizers]
    verbs: [update]
  # An annotated Ingress owns the Certificates made for it.
  - apiGroups: [networking.k8s.io]
    resources: [ingresses]
    verbs: [get, list, watch]
  - apiGroups: [networking.k8s.io]
    resources: [ingresses/finalizers]
    verbs: [update]
  # So do these. Their Certificates do not block their deletion, so `finalizers` is not needed.
  - apiGroups: [gateway.networking.k8s.io]
    resources: [gateways, listenersets]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: certlet-standalone-namespaced
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: certlet-standalone-namespaced
subjects:
  - kind: ServiceAccount
    name: certlet
    namespace: certlet
