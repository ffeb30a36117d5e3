# In the version of Kubernetes 1.34 and 1.35. config/guarded has it in v1, for later releases.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - guard.yaml
  - leftover.yaml
  - restore.yaml
