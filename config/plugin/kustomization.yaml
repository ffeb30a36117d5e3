# For a cluster with cert-manager. From Kubernetes 1.36, use ../guarded/plugin.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../controller
  - ../crd/certlet
  - ../rbac/common
  - ../rbac/approver
  - ../policy/rights
labels:
  - pairs:
      app.kubernetes.io/name: certlet
      app.kubernetes.io/managed-by: certlet
patches:
  - target:
      kind: Deployment
    patch: |
      - {op: replace, path: /spec/template/spec/containers/0/args/1, value: --mode=plugin}
