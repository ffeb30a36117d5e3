# For a cluster without cert-manager. From Kubernetes 1.36, use ../guarded/standalone.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../controller
  - ../crd/certlet
  - ../rbac/common
  - ../rbac/approver
  - ../rbac/standalone
  - ../policy/rights
  - ../policy/validation
  - namespace.yaml
labels:
  - pairs:
      app.kubernetes.io/name: certlet
      app.kubernetes.io/managed-by: certlet
