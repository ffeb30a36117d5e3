# The rights to sign pod certificates, for Kubernetes 1.37 or later. The controller needs no flag.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../../rbac/pod-certificates
labels:
  - pairs:
      app.kubernetes.io/name: certlet
      app.kubernetes.io/managed-by: certlet
