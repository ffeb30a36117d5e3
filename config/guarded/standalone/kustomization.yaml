# For Kubernetes 1.36 or later, without cert-manager.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../../standalone
  - ../../policy/guard
  - ../../policy/identity
components:
  - ../v1
