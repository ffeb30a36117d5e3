# What the controller needs in each namespace that it serves, in every mode.
# `certlet install --namespaces` turns this into one Role per namespace.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: certlet-namespaced
rules:
  # Certificates and CAs are kept in Secrets.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get, list, watch, create, update, patch, delete]
  # certlet.dev/inject on a ConfigMap; and those that certlet makes, for spec.publish and restarts.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, list, watch, create, patch, delete]
  # spec.publish selects namespaces by their labels. In a Role this rule gives
  # no more than `get` on the Role's own namespace.
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get, list, watch]
  # certlet.dev/serving-secret on a Service.
  - apiGroups: [""]
    resources: [services]
    verbs: [get, list, watch]
  - apiGroups: [certlet.dev]
    resources: [certletissuers, certificateimports]
    verbs: [get, list, watch]
  - apiGroups: [certlet.dev]
    resources: [certletissuers/status, certificateimports/status]
    verbs: [update, patch]
  # Annotations become Certificates, and a rotation asks for reissues through their status.
  - apiGroups: [cert-manager.io]
    resources: [certificates]
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: [cert-manager.io]
    resources: [certificates/status]
    verbs: [update]
  # To sign as an external issuer.
  - apiGroups: [cert-manager.io]
    resources: [certificaterequests]
    verbs: [get, list, watch]
  - apiGroups: [cert-manager.io]
    resources: [certificaterequests/status]
    verbs: [update, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: certlet-namespaced
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: certlet-namespaced
subjects:
  - kind: ServiceAccount
    name: certlet
    namespace: certlet
