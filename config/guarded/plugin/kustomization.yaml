# For Kubernetes 1.36 or later, with cert-manager.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../../plugin
  - ../../policy/guard
components:
  - ../v1
