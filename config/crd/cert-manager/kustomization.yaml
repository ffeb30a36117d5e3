apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
# Pruning one would delete every object of its kind.
commonAnnotations:
  argocd.argoproj.io/sync-options: Prune=false,Delete=false
  kustomize.toolkit.fluxcd.io/prune: disabled
resources:
  - cert-manager.io_certificaterequests.yaml
  - cert-manager.io_certificates.yaml
  - cert-manager.io_clusterissuers.yaml
  - cert-manager.io_issuers.yaml
