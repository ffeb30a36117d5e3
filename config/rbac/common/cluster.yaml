# What the controller needs on cluster-scoped objects, in every mode.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: certlet-cluster
rules:
  # The targets of CA injection. config/policy/rights limits the patch to their caBundle.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    verbs: [get, list, watch, patch]
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [get, list, watch, patch]
  - apiGroups: [apiregistration.k8s.io]
    resources: [apiservices]
    verbs: [get, list, watch, patch]
  # `create` is for the issuer "default", made on first use.
  - apiGroups: [certlet.dev]
    resources: [certletclusterissuers]
    verbs: [get, list, watch, create]
  - apiGroups: [certlet.dev]
    resources: [certletclusterissuers/status]
    verbs: [update, patch]
  # To see whether cert-manager or its cainjector is running.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [cert-manager-controller, cert-manager-cainjector-leader-election]
    verbs: [get, list, watch]
  # Events about cluster-scoped objects go to the namespace "default".
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: certlet-cluster
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: certlet-cluster
subjects:
  - kind: ServiceAccount
    name: certlet
    namespace: certlet
